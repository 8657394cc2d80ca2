include(${PROJECT_SOURCE_DIR}/cmake/layer.cmake)

# Shared, so that every front end in a process sees the same devices and counters.
add_library(pumice SHARED)
target_include_directories(pumice PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR};${PROJECT_SOURCE_DIR}/include>")
set_target_properties(pumice PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-fno-semantic-interposition)
endif()

pumice_layer(base
  SOURCES chores.cpp counters.cpp descriptor.cpp digest.cpp dims.cpp disk_cache.cpp files.cpp free_list.cpp host.cpp
          interruption.cpp log.cpp platform.cpp settings.cpp settings_file.cpp text.cpp
  LIBRARIES nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(pumice_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

pumice_layer(graph USES base
  SOURCES arena.cpp casts.cpp composite_types.cpp correspondence.cpp dead_work.cpp eviction.cpp expression.cpp
          faults.cpp fills.cpp forwarding.cpp fusion.cpp hazards.cpp history.cpp node.cpp ordering.cpp padding.cpp
          pieces.cpp port.cpp rearrangements.cpp splice.cpp unpacks.cpp varying.cpp view.cpp window.cpp)

pumice_layer(backend USES base graph
  SOURCES allocator.cpp queue.cpp tuning.cpp)

pumice_layer(vulkan/device USES base backend
  SOURCES application.cpp commands.cpp device.cpp discovery.cpp emulation.cpp executable.cpp features.cpp
          compute_units.cpp float16_pairs.cpp glsl.cpp heaps.cpp instance.cpp matrix_units.cpp pipeline_report.cpp
          handle_types.cpp progress.cpp queue.cpp shader_compiler.cpp shared_fence.cpp shared_memory.cpp spirv.cpp
          traits.cpp
  LIBRARIES glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits Threads::Threads
            ${CMAKE_DL_LIBS})
target_include_directories(pumice_vulkan_device SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
set_target_properties(pumice_vulkan_device PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

file(GLOB_RECURSE glsl_files CONFIGURE_DEPENDS vulkan/kernels/*.glsl)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded/glsl_files.inc)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_glsl.cmake)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${glsl_files}" -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/vulkan/kernels
          -DOUTPUT=${embedded} -P ${embed}
  DEPENDS ${glsl_files} ${embed}
  COMMENT "Embedding the GLSL"
  VERBATIM)
add_custom_target(embedded_glsl DEPENDS ${embedded})

pumice_layer(vulkan/kernels USES base graph backend vulkan/device
  SOURCES attention/attention.cpp attention/matrix_form.cpp attention/pass.cpp attention/patch_form.cpp
          attention/split.cpp attention/workgroup_form.cpp
          common/indexing.cpp common/kernel_writer.cpp common/matrices.cpp
          common/port_code.cpp direct_convolution/direct_convolution.cpp factorization/factorization.cpp
          fourier/fourier.cpp link.cpp map/map.cpp matmul/choice.cpp matmul/loader.cpp matmul/matmul.cpp
          matmul/product.cpp reduce/division.cpp reduce/reduce.cpp reduce/reducers.cpp scan/scan.cpp scatter/scatter.cpp
          search/search.cpp tiles.cpp work.cpp loop/loop.cpp)
add_dependencies(pumice_vulkan_kernels embedded_glsl)
target_include_directories(pumice_vulkan_kernels SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)

pumice_layer(vulkan USES base graph backend
  SOURCES compiler.cpp trial_bench.cpp trials.cpp)

pumice_layer(cpu/simd USES base graph
  SOURCES depthwise.cpp factorization.cpp folds.cpp fourier.cpp functions.cpp instructions.cpp machine.cpp matrix_units.cpp
          memory.cpp multiply.cpp packed_dots.cpp packed_rows.cpp pairs.cpp random.cpp softmax.cpp winograd.cpp
  LIBRARIES hwy::hwy)
# Each of these files includes itself, once for each instruction set.
set_target_properties(pumice_cpu_simd PROPERTIES UNITY_BUILD OFF)
if(NOT MSVC)
  # A multiplication and an addition round twice unless the code says otherwise, so that fusion changes no bit.
  target_compile_options(pumice_cpu_simd PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
endif()

if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It spills wide vectors to a stack that it has not aligned (GCC's bug 54412).
  target_compile_options(pumice_cpu_simd PRIVATE -Wa,-muse-unaligned-vector-move)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It would keep the rows' addresses in vector registers, which the sums need.
  set_source_files_properties(cpu/simd/multiply.cpp cpu/simd/pairs.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
endif()

pumice_layer(cpu USES base graph backend
  SOURCES ports/assembler.cpp ports/geometry.cpp ports/hoisting.cpp ports/merging.cpp ports/port_code.cpp
          ports/tracks.cpp adapter.cpp batch.cpp compiler.cpp engine.cpp packed_forms.cpp queue.cpp scratch.cpp workers.cpp
          kernels/map.cpp kernels/reduce.cpp kernels/reducers.cpp kernels/scan.cpp kernels/scatter.cpp
          kernels/search.cpp kernels/sort.cpp kernels/tally.cpp kernels/attention/attention.cpp kernels/attention/gradients.cpp
          kernels/attention/split.cpp kernels/dots.cpp kernels/factorization.cpp kernels/fourier.cpp kernels/sweep.cpp
          kernels/convolution/along_rows.cpp kernels/convolution/convolution.cpp kernels/convolution/depthwise.cpp
          kernels/convolution/padded_image.cpp kernels/convolution/winograd.cpp
          kernels/convolution/winograd_gradient.cpp kernels/product/blocking.cpp kernels/product/code_order.cpp
          kernels/product/matmul.cpp kernels/product/packed_product.cpp kernels/product/panel_operand.cpp kernels/product/row_operand.cpp
          kernels/loop.cpp ports/listing.cpp
  LIBRARIES Threads::Threads)

pumice_layer(runtime USES base graph backend
  SOURCES addresses.cpp backlog.cpp budget.cpp capture.cpp compiled_graph.cpp constants.cpp executor.cpp
          growth.cpp host_copier.cpp ledger.cpp listing.cpp mover.cpp plan_writer.cpp planner.cpp profiler.cpp
          redirection.cpp replay.cpp
          residency.cpp scheduler.cpp sink.cpp stream.cpp tuning_file.cpp vetting.cpp
  LIBRARIES nlohmann_json::nlohmann_json)

pumice_layer(devices USES base backend runtime vulkan cpu
  SOURCES adapters.cpp advice.cpp choice.cpp devices.cpp)

file(GLOB_RECURSE operations RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ops CONFIGURE_DEPENDS ops/*.cpp)
pumice_layer(ops USES base graph backend runtime
  SOURCES ${operations})

pumice_layer(tile USES base graph ops
  SOURCES affine.cpp binder.cpp builtins.cpp checker.cpp collisions.cpp computation.cpp elementwise_calls.cpp
          execution.cpp folding.cpp formula_parser.cpp fraction.cpp function.cpp gradient.cpp lexer.cpp loops.cpp
          lower_contraction.cpp lower_convolution.cpp lower_product.cpp parser.cpp point.cpp
          source.cpp special_calls.cpp)

pumice_layer(capi USES base graph backend vulkan runtime devices ops tile pumice
  SOURCES call.cpp devices.cpp graphs.cpp operations/elementwise.cpp operations/indexing.cpp
          operations/layers.cpp operations/layout.cpp operations/reductions.cpp operations/windows.cpp
          programs.cpp sharing.cpp status.cpp tile.cpp)
target_include_directories(pumice_capi PRIVATE ${PROJECT_SOURCE_DIR}/include)
