"""What to install on this system, for a GPU to be found."""

import contextlib
import platform

_PACKAGES = {
    "debian": "sudo apt install libvulkan1 mesa-vulkan-drivers",
    "fedora": "sudo dnf install vulkan-loader mesa-vulkan-drivers",
    "arch": "sudo pacman -S vulkan-icd-loader, with vulkan-radeon or vulkan-intel",
    "suse": "sudo zypper install libvulkan1, with libvulkan_radeon or libvulkan_intel",
    "alpine": "apk add vulkan-loader, with mesa-vulkan-ati or mesa-vulkan-intel",
}


def distribution() -> dict[str, str]:
    """Empty if this is not Linux, or it does not say."""
    with contextlib.suppress(OSError):
        return platform.freedesktop_os_release()
    return {}


def what_to_install() -> str:
    if platform.system() == "Windows":
        return "Install the current graphics driver from AMD, Intel or NVIDIA. Vulkan comes with it."
    if platform.system() == "Darwin":
        return "Install MoltenVK: brew install molten-vk vulkan-loader"
    if "microsoft" in platform.release().lower():
        return "Under WSL2, install a Mesa that has the dozen (dzn) driver, and update Windows's own driver."
    family = f"{distribution().get('ID', '')} {distribution().get('ID_LIKE', '')}".split()
    packages = next(
        (_PACKAGES[name] for name in family if name in _PACKAGES),
        "install the Vulkan loader and Mesa's Vulkan drivers",
    )
    return (
        f"For an AMD or Intel GPU: {packages}\n"
        "For an NVIDIA GPU: install NVIDIA's driver.\nIn a container, also set NVIDIA_DRIVER_CAPABILITIES=all"
    )
