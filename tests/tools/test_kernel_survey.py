"""How `./dev kernels` reads what drivers report. The command itself needs Mesa, so no test runs it."""

import pytest

from kernel_survey import tables
from kernel_survey.drivers import ANV, NVK, RADV
from kernel_survey.kernel import read_kernel
from kernel_survey.machine_code import Kind, inner_loop, mix_of

# In each, the loop with the most products is in pieces, or holds another. It loads twice and waits once.
AMD = """
BB0:
    global_load_b32 v9, v[0:1], off                 ; dc520000
    s_waitcnt vmcnt(0)                              ; bf8903f7
    v_fma_f32 v9, v9, v9, v9                        ; d6130009
BB1:
    s_cbranch_scc1 BB7                              ; bfa20058
    s_waitcnt vmcnt(1) lgkmcnt(0)                   ; bf890407
    v_mad_u32_u24 v1, v2, v3, v4                    ; d60b0001
    s_waitcnt vmcnt(0)                              ; bf8903f7
    global_load_b128 v[2:5], v[0:1], off            ; dc5e0000
    global_load_b128 v[6:9], v[0:1], off offset:16  ; dc5e0010
    s_branch BB4                                    ; bfa00009
BB3:
    v_fmac_f32_e32 v1, v2, v3                       ; 56020702
BB4:
    s_cbranch_scc0 BB3                              ; bfa1fff6
    s_branch BB8                                    ; bfa00009
BB7:
    v_add_f32_e32 v1, v1, v4                        ; 06020901
    s_endpgm                                        ; bfb00000
BB8:
    ds_load_b64 v[8:9], v3                          ; d9d80000
    s_waitcnt lgkmcnt(0)                            ; bf89fc07
    v_dual_fmac_f32 v1, v2, v3 :: v_dual_mov_b32 v4, v5 ; c8100702
    v_dot2_f32_f16 v1, v2, v3, v1                   ; cc134001
    v_wmma_f32_16x16x16_f16 v[4:7], v[8:15], v[16:23], v[4:7] ; cc404004
    s_branch BB1                                    ; bfa0ffa6
"""
NVIDIA = """
block.u 0 L0 [] -> {
    r9 = ld.global.a64.b32 [r0..2], pT // delay=2 wr:0
    r9 = ffma.ftz r9 r9 r9 // delay=1 wt=000001
} -> [1]
block.u 1 L1 [0, 3] -> {
    up0 = isetp.ge.u32 ur2 ur0 // delay=9
    bra !up0 L3 // delay=1
} -> [2, 3]
block.u 2 L2 [1] -> {
    r1 = fadd.ftz r7 r3 // delay=1
    exit // delay=1
} -> []
block 3 L3 [1] -> {
    r4 p0 = lea r0 2 c[0x0][0x700] // delay=3
@p0 r2 = ld.global.a64.b32 [r4..6], pT // delay=2 wr:2
    r8..12 = ldsm.16.m8n8.x4 [r2] // delay=1 wr:0
    r16..20 = hmma.m16n8k16.f32 r8..12 r12..14 r16..20 // delay=11 wt=000001
    r3 = ld.global.a64.b32 [r4..6+0x4], pT // delay=2 wr:1
    r7 = ffma.ftz r2 r7 r7 // delay=1 wt=000100
    r6 = idp4.i8.i8 r3 r3 r6 // delay=1 wt=000010
    r5 = imad r5 r5 r5 // delay=1
    bra pT L1 // delay=1
} -> [1]
"""
INTEL = """
send(16)   g9UD   g2UD   nullUD   0x08200580   0x00000000
           ugm MsgDesc: ( load, a64, d32, V1 flat ) base_offset 0 { align1 $0 };
mad(16)    g9<1>F g9<8,8,1>F g9<8,8,1>F g9<1,1,1>F { align1 $0.dst };

LABEL2:
(+f0.0) break(16) JIP:  LABEL0  UIP:  LABEL0       { align1 };
add(1)     g4<1>D g4<0,1,0>D 1D                    { align1 WE_all };
mad(16)    g5<1>D g5<8,8,1>D g6<8,8,1>D g7<1,1,1>W { align1 };
send(16)   g10UD  g2UD   nullUD   0x08200580   0x00000000
           ugm MsgDesc: ( load, a64, d32, V1 flat ) base_offset 0 { align1 A@1 $1 };
send(16)   g12UD  g2UD   nullUD   0x08200580   0x00000000
           hdc1 MsgDesc: (DC A64 untyped surface read, Surface = 253) mlen 4 { align1 $12 };

LABEL1:
mad(16)    g9<1>F g9<8,8,1>F g9<8,8,1>F g9<1,1,1>F { align1 };
(+f0.0) while(16) JIP:  LABEL1                     { align1 };
send(16)   g14UD  g3UD   nullUD   0x04200500   0x00000000
           slm MsgDesc: ( load, a32, d32, V1 flat ) base_offset 0 { align1 $2 };
sync nop(1)       null<0,1,0>UB                    { align1 WE_all $2.dst };
dpas.8x8(16) g20<1>F g20<1,1,0>F g14<1,1,0>HF g14<1,1,0>HF { align1 $3 };
mad(16)    g8<1>F g8<8,8,1>F g10<8,8,1>F g12<1,1,1>F { align1 $12.dst };
dp4a(16)   g7<1>D g7<8,8,1>D g10<8,8,1>D g10<1,1,1>D { align1 $1.dst };
(-f0.0) sel(16) g6<1>D g6<8,8,1>D 0D               { align1 };

LABEL0:
while(16)  JIP:  LABEL2                            { align1 };
add(16)    g1<1>F g1<8,8,1>F g2<8,8,1>F            { align1 };
"""


@pytest.mark.parametrize(
    ("driver", "listing"), [(RADV, AMD), (NVK, NVIDIA), (ANV, INTEL)], ids=["amd", "nvidia", "intel"]
)
def test_the_inner_loop_is_found_and_counted(driver, listing):
    loop = inner_loop(driver.read_listing(listing))
    del loop.counts[Kind.OTHER]
    assert loop.counts == {
        Kind.MATRIX: 1,
        Kind.DOT: 1,
        Kind.MULTIPLY_ADD: 1,
        Kind.VECTOR: 2,
        Kind.SHARED_LOAD: 1,
        Kind.GLOBAL_LOAD: 2,
    }
    assert loop.waits == 1


def test_loads_in_branches_each_wait_and_make_no_loop():
    guarded = "s_cbranch_execz BB{0}\nglobal_load_b32 v1, v[2:3], off\ns_wait_loadcnt 0x0\nBB{0}:\n"
    blocks = RADV.read_listing("".join(map(guarded.format, range(3))) + "s_endpgm")
    assert inner_loop(blocks) is None
    assert mix_of(blocks).waits == 3


@pytest.mark.parametrize(
    ("spills", "scratch", "row"), [(0, 0, "0 | 96 |"), (5, 256, "1 | 96, **1"), (0, 64, "1 | 96, **1")]
)
def test_only_what_goes_to_memory_is_a_spill(tmp_path, spills, scratch, row):
    report = tmp_path / "matmul" / "matmul-0123abcd.txt"
    report.parent.mkdir()
    report.write_text(
        f"Subgroup size: 64\nVGPRs: 96\nSpilled SGPRs: 7\nSpilled VGPRs: {spills}\nScratch size: {scratch}\n"
        f"Subgroups per SIMD: 16\n\n{AMD}"
    )
    survey = {"rdna3": [read_kernel(report, RADV)]}
    assert f"| `rdna3` | RX 7900 XTX | 1 | {row}" in tables.registers_by_family(survey)
    assert "| `rdna3` | 1 matrix, 1 dot, 1 fma, 2 other, 1 shared, 2 global |" in tables.inner_loops(survey)
