/* An executable that passes for a copy of grace with another version of the table. */
#include <grace.h>
#include <stdio.h>

__asm__(".pushsection .rodata\n.balign 8\nother_table: .long 999, 8\n.popsection\n"
        ".pushsection .note.grace, \"aR\", %note\n.balign 4\n.long 6, 4, 1\n.asciz \"grace\"\n"
        ".balign 4\n.long other_table - .\n.popsection");

int main(void) {
    int result = grace_init();
    puts(grace_strerror(result));
    return result != GRACE_E_INCOMPATIBLE;
}
