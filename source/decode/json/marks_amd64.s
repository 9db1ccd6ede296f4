//go:build !purego

#include "textflag.h"

// SPECIAL sets a bit of AX for each special byte of Y0. Flipping bit 1 puts the
// quote just above the control characters, and bytes beyond ASCII are negative.
#define SPECIAL \
	VPXOR     Y0, Y2, Y1 \
	VPCMPGTB  Y1, Y3, Y1 \
	VPCMPEQB  Y0, Y4, Y0 \
	VPOR      Y0, Y1, Y0 \
	VPMOVMSKB Y0, AX

// Bit 1, the byte after the flipped quote, and the backslash, four times each.
DATA patterns<>+0(SB)/4, $0x02020202
DATA patterns<>+4(SB)/4, $0x21212121
DATA patterns<>+8(SB)/4, $0x5c5c5c5c
GLOBL patterns<>(SB), RODATA|NOPTR, $12

// func copyAndMark(dst, src, marks *byte, size int)
TEXT ·copyAndMark(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         src+8(FP), SI
	MOVQ         marks+16(FP), DX
	MOVQ         size+24(FP), R8
	VPBROADCASTD patterns<>+0(SB), Y2
	VPBROADCASTD patterns<>+4(SB), Y3
	VPBROADCASTD patterns<>+8(SB), Y4
	MOVQ         R8, CX
	ANDQ         $-32, CX
	XORL         BX, BX

	// The marks take an eighth of the bytes, so BX counts words.
	SHRQ $3, CX

whole:
	VMOVDQU (SI)(BX*8), Y0
	VMOVDQU Y0, (DI)(BX*8)
	SPECIAL
	MOVL    AX, (DX)(BX*1)
	ADDQ    $4, BX
	CMPQ    BX, CX
	JB      whole

	// The last 32 bytes overlap those that are done. Of their marks only the new
	// ones stay, followed by ones for the padding.
	VMOVDQU -32(SI)(R8*1), Y0
	VMOVDQU Y0, -32(DI)(R8*1)
	SPECIAL
	MOVQ    $-1<<32, R9
	ORQ     R9, AX
	LEAQ    32(BX*8), CX
	SUBQ    R8, CX
	SARQ    CX, AX
	MOVQ    AX, (DX)(BX*1)

	VPXOR   Y0, Y0, Y0
	VMOVDQU Y0, (DI)(R8*1)
	VMOVDQU Y0, 32(DI)(R8*1)
	VZEROUPPER
	RET
