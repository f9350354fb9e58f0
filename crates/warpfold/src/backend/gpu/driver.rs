//! The few calls that every kind of card offers: CUDA's, HIP's, or the emulator's.

use crate::base::error::Result;
use crate::base::record::Word;

/// A stream's handle. Zero is the card's default stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream(pub usize);

/// A loaded kernel's handle.
#[derive(Clone, Copy, Debug)]
pub struct Function(pub usize);

/// The handle of a captured graph that is ready to launch.
#[derive(Clone, Copy, Debug)]
pub struct Graph(pub usize);

/// The handle of an event: a point in a stream's work.
#[derive(Clone, Copy, Debug)]
pub struct EventHandle(pub usize);

/// Where memory that kernels can use lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Card,
    /// Page-locked memory of the host, which has the same address on the card.
    Host,
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    /// For a kernel whose shared memory is sized by its launch.
    pub shared_bytes: u32,
}

impl Grid {
    pub fn with_shared(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes as u32, ..self }
    }
}

/// The size of a card. Only histograms, whose integers no grouping can change, may depend on it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: usize,
    /// The most that a block can be allowed.
    pub shared_bytes: usize,
}

/// One card's driver. Every call leaves the thread's current context and device as they were.
///
/// # Safety
///
/// An implementation must do as each method says. For callers, handles must be live and of this card, and addresses
/// valid for the bytes named until the stream reaches them.
#[allow(clippy::missing_safety_doc)]
pub unsafe trait Driver: Send + Sync {
    /// Loads a compiled image for the life of the process, and finds the named kernels in it.
    unsafe fn load(&self, image: &[u8], names: &[String]) -> Result<Vec<Function>>;

    fn limits(&self) -> Result<Limits>;

    /// Lets launches of a kernel ask for so much shared memory.
    unsafe fn allow_shared(&self, function: Function, bytes: usize) -> Result<()>;

    /// Queues a kernel whose one parameter is a struct of `arguments`.
    unsafe fn launch(&self, function: Function, grid: Grid, arguments: &[Word], stream: Stream) -> Result<()>;

    /// Allocates in stream order, aligned to 256 bytes. The stream must not be under capture.
    unsafe fn allocate(&self, bytes: usize, stream: Stream) -> Result<usize>;

    unsafe fn free(&self, address: usize, stream: Stream) -> Result<()>;

    /// Allocates for the life of the process, aligned to 256 bytes. A pool's first allocation takes much longer.
    fn allocate_persistent(&self, bytes: usize, place: Place) -> Result<usize>;

    unsafe fn fill(&self, address: usize, byte: u8, bytes: usize, stream: Stream) -> Result<()>;

    /// Returns once `from` may be reused.
    unsafe fn upload(&self, to: usize, from: *const u8, bytes: usize, stream: Stream) -> Result<()>;

    /// Waits for the stream and for the copy.
    unsafe fn download(&self, to: *mut u8, from: usize, bytes: usize, stream: Stream) -> Result<()>;

    /// Queues a copy between two places on the card that do not overlap.
    unsafe fn copy(&self, to: usize, from: usize, bytes: usize, stream: Stream) -> Result<()>;

    /// A new event, which happens once the stream has run all that is queued on it now.
    unsafe fn record_event(&self, stream: Stream) -> Result<EventHandle>;

    /// Has the later work of `stream` wait for the event. With no stream, the calling thread waits.
    unsafe fn await_event(&self, event: EventHandle, stream: Option<Stream>) -> Result<()>;

    /// Streams that already await it still do.
    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()>;

    fn create_stream(&self) -> Result<Stream>;

    /// Work already queued still runs.
    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()>;

    unsafe fn synchronize(&self, stream: Stream) -> Result<()>;

    /// A number that, unlike the handle, no other stream ever has, if the driver gives such.
    unsafe fn stream_id(&self, stream: Stream) -> Result<Option<u64>>;

    /// The id of the capture that the stream is in, if any.
    unsafe fn capture_id(&self, stream: Stream) -> Result<Option<u64>>;

    /// Has the graph that `stream` is capturing keep `value`, until it and all its clones and instances are destroyed.
    /// Any thread may then drop the value, which must make no call to the driver.
    unsafe fn give_to_graph(&self, value: Box<dyn Send>, stream: Stream) -> Result<()>;

    unsafe fn begin_capture(&self, stream: Stream) -> Result<()>;

    unsafe fn end_capture(&self, stream: Stream) -> Result<Graph>;

    unsafe fn launch_graph(&self, graph: Graph, stream: Stream) -> Result<()>;

    unsafe fn destroy_graph(&self, graph: Graph) -> Result<()>;
}

/// A header's name, as `#include` spells it, and its text.
pub type Header = (&'static str, &'static str);

/// Compiles kernel text for one card.
///
/// # Safety
///
/// An image is loaded and run, so it must touch no memory that its text would not.
pub unsafe trait Compiler: Send + Sync {
    /// All but the text that decides an image: the compiler's version, its options and the card.
    fn identity(&self) -> Result<String>;

    fn compile(&self, source: &str, headers: &[Header]) -> Result<Vec<u8>>;
}
