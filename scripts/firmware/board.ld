/* The command line defines flash_start, constants_start, ram_start and psram_start. RAM is 4 MiB.
 * On a board without a second RAM, the section .psram follows the others in the first. */
SECTIONS
{
    . = flash_start;
    .text : { KEEP(*(.vectors)) *(.text*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    . = MAX(., constants_start);
    .rodata : { *(.rodata*) *(.srodata*) }
    data_in_flash = ALIGN(4);
    . = ram_start;
    .data : AT(data_in_flash) { data_start = .; *(.data*) *(.sdata*) data_end = .; }
    .bss : { bss_start = .; *(.sbss*) *(.bss*) *(COMMON) bss_end = .; }
    . = MAX(., psram_start);
    .psram (NOLOAD) : { *(.psram) }
    stack_top = ram_start + 4M;
}
