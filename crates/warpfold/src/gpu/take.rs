//! Launches `take.cuh`.

use super::Queue;
use super::arguments::Arguments;
use super::arrays::Access;
use super::program::{Entry, Program, Template};
use crate::model::array::Array;
use crate::model::error::Result;
use crate::model::picks::Pick;

static TEMPLATE: Template = Template { header: "take", name: "Take" };

const ENTRY: Entry = Entry::new("take", 256, 1);

/// # Safety
///
/// The queue and the lists must be valid until the stream has run it. `to` must be dense, with a place for each index.
pub unsafe fn take(queue: &Queue, from: &Array, pick: &Pick, to: &Array) -> Result<()> {
    let (arrays, mut arguments) = ([Access::for_list(from), Access::for_list(&pick.indices)], Arguments::default());
    arguments.array(from, arrays[0]).array(&pick.indices, arrays[1]).numbers([pick.last(), to.count(), to.address]);
    let functions = queue.card.kernels(&Program::plain(&TEMPLATE, &arrays, &[], &[ENTRY], &arguments))?;
    // SAFETY: the arguments are this kernel's, and the caller promises its arrays.
    unsafe { queue.launch_each(functions, &[ENTRY.cover(to.count())?], &arguments) }
}
