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
#include "base/settings.h"
#include "device/emulation.h"
#include "kernels/tiles.h"
#include "runtime/devices.h"

namespace {

namespace nb = nanobind;
using namespace pumice;

nb::dict describe(const device::Adapter& adapter) {
  const device::Capabilities& capabilities = adapter.capabilities;
  nb::dict info;
  info["index"] = adapter.index;
  info["name"] = capabilities.name;
  info["kind"] = name_of(capabilities.kind);
  info["vendor"] = adapter.vendor;
  info["driver"] = adapter.driver;
  info["vulkan_version"] = adapter.vulkan_version;
  info["total_memory"] = capabilities.memory_bytes;
  info["unified_memory"] = capabilities.unified_memory;
  info["compute_units"] = capabilities.compute_units;
  info["storage_8bit"] = capabilities.storage_8bit;
  info["storage_16bit"] = capabilities.storage_16bit;
  info["float64"] = capabilities.float64;
  info["problem"] = adapter.problem.empty() ? std::nullopt : std::optional(adapter.problem);
  return info;
}

std::vector<nb::dict> describe_all(std::span<const device::Adapter> adapters) {
  std::vector<nb::dict> infos;
  for (const device::Adapter& adapter : adapters) infos.push_back(describe(adapter));
  return infos;
}

std::vector<std::string_view> tile_names() {
  std::vector<std::string_view> names;
  for (const kernels::MatmulTile& tile : kernels::matmul_tiles()) names.push_back(tile.name);
  return names;
}

void pin_tile(int device, std::optional<std::string_view> name) {
  const auto tiles = kernels::matmul_tiles();
  const auto found = std::ranges::find(tiles, name, &kernels::MatmulTile::name);
  if (name && found == tiles.end()) throw InvalidArgument("there is no tile called " + std::string(*name));
  runtime::stream(device).pin_tile(name ? &*found : nullptr);
}

}  // namespace

NB_MODULE(_core, module) {
  const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
  module.def("set_default_cache_dir",
             [](std::filesystem::path folder) { set_default_settings({.cache_dir = std::move(folder)}); });

  module.def("adapters", [] { return describe_all(device::discover().adapters); });
  module.def("devices", [] { return describe_all(runtime::devices()); });
  module.def("explain_absence", [] { return device::explain_absence(device::discover()); });
  module.def("open_device", [](int index) { runtime::stream(index); });
  module.def("is_any_device_open", runtime::is_any_open);
  module.def("emulation_profiles", device::emulation_profiles);

  module.def("stats", [] { return counters().snapshot(); });
  module.def("reset_stats", [] { counters().reset(); });
  module.def("tile_names", tile_names);
  module.def("pin_tile", pin_tile, nb::arg("device"), nb::arg("name").none(), without_gil);

  module.def("note_fork", runtime::note_fork);
  module.def("is_in_bad_fork", runtime::is_in_bad_fork);
  module.def("drain", runtime::drain_all, without_gil);
}
