/* The agent is one run of position-independent, read-only bytes. */
SECTIONS
{
    .text 0 : { KEEP(*(.exports)) *(.text*) *(.rodata*) }
    .forbidden : { *(.data*) *(.bss*) *(.tdata*) *(.tbss*) *(.got) *(.rela*) }
    /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}
ASSERT(SIZEOF(.forbidden) == 0, "the agent must have no data and no relocations")
