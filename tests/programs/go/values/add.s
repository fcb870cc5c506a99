#include "textflag.h"

TEXT ·InAssembly(SB), NOSPLIT, $0-24
	MOVQ a+0(FP), AX
	ADDQ b+8(FP), AX
	MOVQ AX, ret+16(FP)
	RET

// Calls a Go function, and so its wrapper for the convention of assembly code.
TEXT ·callFromAssembly(SB), 0, $24-0
	MOVQ $3, 0(SP)
	MOVQ $4, 8(SP)
	CALL ·FromAssembly(SB)
	RET
