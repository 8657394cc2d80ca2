"""Reads the machine code that each of Mesa's drivers prints."""

import re
from collections.abc import Mapping

from kernel_survey.machine_code import Block, Instruction, Kind, Listing

Patterns = Mapping[Kind, str]
"""The first that matches the start of an instruction decides."""


def _kind_of(instruction: str, patterns: Patterns) -> Kind:
    return next((kind for kind, pattern in patterns.items() if re.match(pattern, instruction)), Kind.OTHER)


_AMD = {
    Kind.MATRIX: r"v_wmma",
    Kind.DOT: r"v_(dual_)?dot",
    Kind.MULTIPLY_ADD: r"v_(dual_|pk_)?(fma|mad|mac)\w*_f\d\d",
    Kind.VECTOR: r"v_",
    Kind.SHARED_LOAD: r"ds_(load|read)",
    Kind.GLOBAL_LOAD: r"(global|flat|buffer)_load",
}


def read_amd(text: str) -> list[Block]:
    listing = Listing()
    for line in text.splitlines():
        code = line.partition(";")[0].strip()
        if label := re.fullmatch(r"(BB\d+):", code):
            listing.label(label[1])
        elif branch := re.match(r"s_(c)?branch\w* (BB\d+)|s_endpgm", code):
            listing.branch(branch[2], is_conditional=bool(branch[1]))
        elif re.match(r"s_waitcnt .*vmcnt|s_wait_loadcnt", code):
            listing.add(Instruction(Kind.OTHER, awaited=frozenset([0])))
        else:
            # From RDNA 3 on, a line may hold a pair.
            for half in code.split(" :: "):
                listing.add(Instruction(_kind_of(half, _AMD), signal=0))
    return listing.blocks


_NVIDIA = {
    Kind.MATRIX: r"[^=]*= [hi]mma",
    Kind.DOT: r"[^=]*= idp",
    Kind.MULTIPLY_ADD: r"[^=]*= [fhd]fma",
    Kind.SHARED_LOAD: r"[^=]*= (ld\.shared|ldsm)",
    Kind.GLOBAL_LOAD: r"[^=]*= ld\.global",
    # Uniform registers start with a "u", and barriers with a "b".
    Kind.VECTOR: r"[rp]\w[^=]*= (?!ld|s2r)",
}


def read_nvidia(text: str) -> list[Block]:
    listing = Listing()
    for line in text.splitlines():
        code, _, schedule = line.partition("//")
        guard, _, code = code.partition(" ") if code.startswith("@") else ("", "", code)
        code = code.strip()
        signal, mask = re.search(r"wr:(\d)", schedule), re.search(r"wt=([01]+)", schedule)
        awaited = frozenset(
            bit for bit, digit in enumerate(reversed(mask[1] if mask else "")) if digit == "1"
        )
        listing.add(Instruction(_kind_of(code, _NVIDIA), int(signal[1]) if signal else None, awaited))
        if label := re.match(r"block\S* \d+ (L\d+)", code):
            listing.label(label[1])
        elif branch := re.match(r"bra (\S+) (L\d+)|exit", code):
            listing.branch(branch[2], is_conditional=bool(guard) or branch[1] not in ("pT", None))
    return listing.blocks


# Before Alchemist, shared memory is surface 254.
_INTEL = {
    Kind.MATRIX: r"dpas",
    Kind.DOT: r"dp4a",
    Kind.MULTIPLY_ADD: r"mad\S* +\S+>[HD]?F ",
    Kind.SHARED_LOAD: r"send.*(slm MsgDesc: \( load|read, (Surface =|bti) 254)",
    Kind.GLOBAL_LOAD: r"send.*(ugm MsgDesc: \( load, a64|A64.*read)",
    Kind.OTHER: r"send|sync|nop|if|else|endif|break|cont|while|halt|\S+\([12]\)",
    Kind.VECTOR: r"\w",
}
_INTEL_COUNTERS = 32


def read_intel(text: str) -> list[Block]:
    listing = Listing()
    # A message takes two lines.
    for line in re.sub(r"\n\s+(?=\S.*MsgDesc)", " ", text).splitlines():
        code = re.sub(r"^\(\S+\)", "", line).strip()
        if label := re.fullmatch(r"(LABEL\d+):", code):
            listing.label(label[1])
            continue
        signal = re.search(r"\$(\d+)(?![.\d])", code)
        awaited = range(_INTEL_COUNTERS) if "sync allwr" in code else re.findall(r"\$(\d+)\.dst", code)
        kind = _kind_of(code, _INTEL)
        listing.add(Instruction(kind, int(signal[1]) if signal else None, frozenset(map(int, awaited))))
        # Control is structured and in order, so only the end of a loop matters.
        if end := re.match(r"while.*JIP: +(LABEL\d+)", code):
            listing.branch(end[1], is_conditional=True)
    return listing.blocks
