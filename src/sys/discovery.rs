//! Finds the copy of grace that was loaded first.
//!
//! Symbols cannot do it: `dlsym` misses static and `RTLD_LOCAL` copies. So every copy carries an
//! ELF note that holds the distance from the note to its table.

use super::library;
use std::ops::ControlFlow;

/// The note's header and name: 6 bytes of name, 4 of content, type 1.
const HEADER: [u32; 5] = [6, 4, 1, u32::from_ne_bytes(*b"grac"), u32::from_ne_bytes(*b"e\0\0\0")];

/// Emits the note for a static. Use it in that static's module, so that a linker which takes the
/// one takes the other.
macro_rules! advertise {
    ($table:path) => {
        std::arch::global_asm!(
            // Hidden, so that the distance is fixed at link time.
            ".hidden {table}",
            ".pushsection .note.grace, \"aR\", %note",
            ".balign 4",
            ".long 6, 4, 1",
            ".asciz \"grace\"",
            ".balign 4",
            ".long {table} - .",
            ".popsection",
            table = sym $table,
        );
    };
}
pub(crate) use advertise;

/// The address of the first copy's table.
pub fn first_table() -> Option<usize> {
    library::visit(|_, base, headers| {
        for notes in headers.iter().filter(|header| header.p_type == libc::PT_NOTE) {
            let start = base.wrapping_add(notes.p_vaddr as usize) as *const u32;
            // SAFETY: a note segment is loaded, readable, and aligned to at least four bytes.
            let words = unsafe { std::slice::from_raw_parts(start, notes.p_memsz as usize / 4) };
            if let Some(note) =
                words.windows(HEADER.len() + 1).find(|note| note.starts_with(&HEADER))
            {
                let distance = &note[HEADER.len()];
                let here = std::ptr::from_ref(distance) as usize;
                return ControlFlow::Break(here.wrapping_add_signed(*distance as i32 as isize));
            }
        }
        ControlFlow::Continue(())
    })
}
