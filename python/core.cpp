// pumice._core: what Python needs of the core, with no framework.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/counters.h"
#include "base/error.h"
#include "base/interruption.h"
#include "base/settings.h"
#include "base/settings_file.h"
#include "cpu/adapter.h"
#include "cpu/simd/instructions.h"
#include "devices/devices.h"
#include "runtime/profiler.h"
#include "runtime/tuning_file.h"
#include "tile_bindings.h"
#include "vulkan/device/adapter.h"
#include "vulkan/device/emulation.h"
#include "vulkan/kernels/tiles.h"

namespace {

namespace nb = nanobind;
using namespace pumice;

/// What only Vulkan tells. Another back end has no version and no matrix units.
void describe_vulkan(const backend::Adapter& adapter, nb::dict& info) {
  const auto* const card = dynamic_cast<const vulkan::Adapter*>(&adapter);
  const bool narrow = adapter.capabilities().writes_narrow_elements_whole;
  const vulkan::Traits traits =
      card != nullptr ? card->traits : vulkan::Traits{.storage_8bit = narrow, .storage_16bit = narrow};
  const auto sides = [](const std::optional<vulkan::MatrixShape>& shape) {
    return shape ? nb::object(nb::make_tuple(shape->m, shape->n, shape->k)) : nb::none();
  };
  info["vulkan_version"] = card != nullptr ? card->vulkan_version : "";
  info["storage_8bit"] = traits.storage_8bit;
  info["storage_16bit"] = traits.storage_16bit;
  info["float16_matrix"] = sides(traits.float16_matrix);
  info["bfloat16_matrix"] = sides(traits.bfloat16_matrix);
  info["fast_matrix_units"] = traits.fast_matrix_units;
}

nb::dict describe(const backend::Adapter& adapter) {
  const backend::Capabilities capabilities = adapter.capabilities();
  nb::dict info;
  info["index"] = adapter.index;
  info["name"] = capabilities.name;
  info["kind"] = name_of(capabilities.kind);
  info["vendor"] = adapter.vendor;
  info["driver"] = adapter.driver;
  info["total_memory"] = capabilities.memory_bytes;
  info["largest_tensor"] = capabilities.max_allocation_bytes;
  info["unified_memory"] = capabilities.unified_memory;
  info["compute_units"] = capabilities.compute_units;
  info["float64"] = capabilities.float64;
  info["favours_float16"] = capabilities.favours_float16;
  describe_vulkan(adapter, info);
  info["problem"] = adapter.problem.empty() ? std::nullopt : std::optional(adapter.problem);
  return info;
}

std::vector<nb::dict> describe_all(std::span<const backend::AdapterRef> adapters) {
  std::vector<nb::dict> infos;
  for (const backend::AdapterRef& adapter : adapters) infos.push_back(describe(*adapter));
  return infos;
}

std::vector<std::string_view> tile_names() {
  std::vector<std::string_view> names;
  for (const vulkan::MatmulTile& tile : vulkan::matmul_tiles()) names.push_back(tile.name);
  return names;
}

void retune(int device, const std::function<void(backend::Tuning&)>& change) {
  backend::Tuning tuning = devices::stream(device).tuning();
  change(tuning);
  devices::stream(device).set_tuning(std::move(tuning));
}

void pin_tile(int device, const std::optional<std::string>& name) {
  if (name && std::ranges::count(tile_names(), *name) == 0)
    throw InvalidArgument("there is no tile called " + *name);
  retune(device, [&](backend::Tuning& tuning) { tuning.pinned_product = name.value_or(""); });
}

/// Calls `work`, and gives the candidates for each choice of kernel that it led to.
std::map<std::string, std::vector<std::string>> survey(int device, const nb::callable& work) {
  const auto choices = std::make_shared<std::vector<backend::Choice>>();
  retune(device, [&](backend::Tuning& tuning) { tuning.survey = choices; });
  // Work whose result is dropped would never be planned.
  const nb::object result = work();
  retune(device, [](backend::Tuning& tuning) { tuning.survey = nullptr; });
  std::map<std::string, std::vector<std::string>> candidates;
  for (backend::Choice& choice : *choices) candidates[choice.problem] = std::move(choice.candidates);
  return candidates;
}

void define_tuning(nb::module_& module) {
  module.def("tile_names", tile_names);
  module.def("pin_tile", pin_tile, nb::arg("device"), nb::arg("name").none());
  module.def("survey", survey);
  module.def("set_winners", [](int device, const backend::Winners& winners) {
    retune(device, [&](backend::Tuning& tuning) { tuning.winners = winners; });
  });
  module.def("tuning_file", [] { return settings().tuning_file; });
  module.def("save_winners", [](int device, const backend::Winners& winners) {
    devices::stream(device);
    runtime::save_winners(settings().tuning_file, *devices::in_use()[device], winners);
  });
}

void define_settings(nb::module_& module) {
  using Path = std::filesystem::path;
  module.def("set_default_paths", [](Path cache_dir, Path tuning_file, Path settings_file) {
    set_default_settings({.cache_dir = std::move(cache_dir),
                          .tuning_file = std::move(tuning_file),
                          .settings_file = std::move(settings_file)});
  });
  module.def("settings_file", settings_file);
  module.def("stored_settings", [] { return read_settings_file(settings_file()); });
  module.def("save_setting", [](const std::string& name, const std::string& value) {
    save_setting(settings_file(), name, value);
  });
}

std::vector<nb::tuple> stop_profile(int device) {
  std::vector<nb::tuple> rows;
  for (const auto& [summary, start, milliseconds] : devices::stream(device).stop_profile()) {
    rows.push_back(nb::make_tuple(summary.kernel, summary.operations, summary.extent, summary.bytes,
                                  summary.flops, start, milliseconds));
  }
  return rows;
}

unsigned long main_thread = 0;

/// Runs Python's signal handlers. If one raises, as Ctrl-C's does, its exception is left set on this thread.
bool has_a_signal_raised() {
  if (PyThread_get_thread_ident() != main_thread) return false;
  const nb::gil_scoped_acquire gil;
  return PyErr_CheckSignals() != 0;
}

void define_interruption() {
  main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  set_interruption_check(has_a_signal_raised);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Interrupted&) {
      // The handler's exception is already set.
      return;
    }
  });
}

}  // namespace

NB_MODULE(_core, module) {
  // Devices are found and opened with the GIL held. Drivers then read the environment, which would crash if
  // another thread were adding to it.
  const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
  define_interruption();
  module.attr("version") = PUMICE_VERSION;
  module.attr("torch_series") = PUMICE_TORCH_SERIES;
  define_settings(module);

  module.def("adapters", [] { return describe_all(devices::discover().adapters); });
  module.def("devices", [] { return describe_all(devices::in_use()); });
  module.def("choose_adapters", [](const std::vector<std::string>& wanted, std::string_view asker) {
    return describe_all(devices::choose(devices::discover().adapters, wanted, asker));
  });
  module.def("explain_absence", [] { return devices::explain_absence(devices::discover()); });
  module.def("what_to_install", devices::what_to_install);
  module.def("open_device", [](int index) { devices::stream(index); });
  module.def("open_lone_device", [] {
    if (devices::in_use().size() == 1) devices::stream(0);
  });
  module.def("are_devices_named", [] { return !settings().devices.empty(); });
  module.def("is_strict", [] { return settings().strict; });
  module.def("is_any_device_open", devices::is_any_open);
  module.def("is_built_with_matrix_units", vulkan::is_built_with_matrix_units);
  module.def("instruction_sets", cpu::simd::instruction_sets);
  module.def("cpu_has_bfloat16", [] { return devices::discover(), cpu::simd::has_bfloat16_products(); });
  module.def("measure_multiply_add_peak", [](int threads) {
    devices::discover();
    const nb::gil_scoped_release released;
    return cpu::measure_multiply_add_peak(threads);
  });
  module.def("emulation_profiles", vulkan::emulation_profiles);

  module.def("stats", [] { return counters().snapshot(); });
  module.def("reset_stats", [] { counters().reset(); });
  module.def("start_profile", [](int device) {
    runtime::Stream& stream = devices::stream(device);
    const nb::gil_scoped_release released;
    stream.start_profile();
  });
  module.def("stop_profile", stop_profile);
  define_tuning(module);
  define_tile(module);

  module.def("is_in_bad_fork", devices::is_in_bad_fork);
  module.def("submit", devices::submit_all, without_gil);
  module.def("drain", devices::drain_all, without_gil);
}
