/* Flash starts at 0. RAM is 4 MiB from ram_start, which the command line defines. */
SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    data_in_flash = ALIGN(4);
    . = ram_start;
    .data : AT(data_in_flash) { data_start = .; *(.data*) data_end = .; }
    .bss : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; }
    stack_top = ram_start + 4M;
}
