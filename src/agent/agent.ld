/* The agent is one run of position-independent, read-only bytes. */
SECTIONS
{
    .text 0 : { KEEP(*(.exports)) *(.text*) *(.rodata*) }
    .eh_frame_hdr : { unwind_table = .; *(.eh_frame_hdr) }
    .eh_frame : { *(.eh_frame) LONG(0) }
    .forbidden : { *(.data*) *(.bss*) *(.tdata*) *(.tbss*) *(.got) *(.rela*) }
    /DISCARD/ : { *(.note*) *(.comment) }
}
ASSERT(SIZEOF(.forbidden) == 0, "the agent must have no data and no relocations")
