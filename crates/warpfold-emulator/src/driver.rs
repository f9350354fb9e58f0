//! Streams, graphs and modules. Work runs as it is queued, unless its stream is being captured.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use warpfold::Result;
use warpfold::erased::{Driver, EventHandle, Function, Graph, Grid, Limits, Place, Stream, Word};

use crate::calls::count;
use crate::fault;
use crate::memory::Memory;
use crate::scheduler::{Kernel, Launch, SHARED_BYTES};

/// An emulated card's driver.
pub struct Emulator {
    width: usize,
    state: Mutex<State>,
}

enum Command {
    Launch { kernel: usize, grid: Grid, arguments: Vec<Word> },
    Fill { address: usize, byte: u8, bytes: usize },
    Copy { to: usize, from: usize, bytes: usize },
}

#[derive(Default)]
struct Recording {
    id: u64,
    commands: Vec<Command>,
    kept: Vec<Box<dyn Send>>,
}

#[derive(Default)]
struct StreamState {
    id: u64,
    capture: Option<Recording>,
}

#[derive(Default)]
struct State {
    memory: Memory,
    kernels: Vec<Kernel>,
    streams: HashMap<Stream, StreamState>,
    graphs: HashMap<usize, Recording>,
    events: HashSet<usize>,
    /// Counts streams, graphs and launches, to name or seed each.
    serial: u64,
}

impl State {
    fn stream(&mut self, stream: Stream) -> Result<&mut StreamState> {
        self.streams.get_mut(&stream).ok_or_else(|| fault(format!("{stream:?} is not live")))
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// CUDA would take such a node, but then refuse to clone or nest the graph.
    fn refuse_node(&mut self, stream: Stream) -> Result<()> {
        self.stream(stream)?
            .capture
            .as_ref()
            .map_or(Ok(()), |_| Err(fault("a graph has a node that allocates or frees")))
    }

    fn recording(&mut self, stream: Stream) -> Result<&mut Recording> {
        self.stream(stream)?.capture.as_mut().ok_or_else(|| fault("the stream is not being captured"))
    }

    fn take_graph(&mut self, graph: Graph) -> Result<Recording> {
        self.graphs.remove(&graph.0).ok_or_else(|| fault(format!("{graph:?} is not live")))
    }

    fn wait_for(&mut self, stream: Stream) -> Result<()> {
        count(|calls| calls.waits += 1);
        self.stream(stream)?.capture.as_ref().map_or(Ok(()), |_| Err(fault("a wait under graph capture")))
    }
}

impl Emulator {
    /// A card whose warps have `width` lanes.
    pub fn new(width: u32) -> Self {
        Self { width: width as usize, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn submit(&self, command: Command, stream: Stream) -> Result<()> {
        count(|calls| calls.launches += 1);
        let mut state = self.state();
        match &mut state.stream(stream)?.capture {
            Some(recording) => recording.commands.push(command),
            None => self.run(&mut state, &command)?,
        }
        Ok(())
    }

    fn run(&self, state: &mut State, command: &Command) -> Result<()> {
        match *command {
            Command::Launch { kernel, grid, ref arguments } => {
                let mut rng = fastrand::Rng::with_seed(state.next_serial());
                let (kernel, memory) = (&state.kernels[kernel], &state.memory);
                // SAFETY: `launch` was promised the kernel's arguments, and the lock is held.
                unsafe { Launch { kernel, grid, arguments, width: self.width, memory }.run(&mut rng) }
            }
            Command::Fill { address, byte, bytes } => {
                state.memory.check(address, bytes)?;
                // SAFETY: the bytes lie in an allocation.
                unsafe { (address as *mut u8).write_bytes(byte, bytes) };
                Ok(())
            }
            Command::Copy { to, from, bytes } => {
                state.memory.check(to, bytes).and(state.memory.check(from, bytes))?;
                // SAFETY: both ranges lie in allocations.
                unsafe { (to as *mut u8).copy_from(from as *const u8, bytes) };
                Ok(())
            }
        }
    }
}

// SAFETY: it keeps a card's promises, in the host's memory.
unsafe impl Driver for Emulator {
    unsafe fn load(&self, image: &[u8], names: &[String]) -> Result<Vec<Function>> {
        let file = tempfile::NamedTempFile::new().map_err(fault)?;
        std::fs::write(&file, image).map_err(fault)?;
        // SAFETY: the image is from `HostCompiler`, whose prelude gives these signatures. It is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(file.path()).map_err(fault)?));
            let attach = *library.get("emulator_attach").map_err(fault)?;
            let mut state = self.state();
            let mut find = |name: &String| {
                state.kernels.push(Kernel { entry: *library.get(name.as_str()).map_err(fault)?, attach });
                Ok(Function(state.kernels.len() - 1))
            };
            names.iter().map(&mut find).collect()
        }
    }

    fn limits(&self) -> Result<Limits> {
        Ok(Limits { multiprocessors: 3, shared_bytes: SHARED_BYTES })
    }

    unsafe fn allow_shared(&self, _: Function, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn launch(&self, function: Function, grid: Grid, arguments: &[Word], stream: Stream) -> Result<()> {
        let fits = (1..=1024).contains(&grid.threads) && grid.shared_bytes as usize <= SHARED_BYTES;
        if grid.blocks == 0 || !fits || size_of_val(arguments) > 4096 {
            return Err(fault(format!("no card would launch {grid:?} with {} words", arguments.len())));
        }
        self.submit(Command::Launch { kernel: function.0, grid, arguments: arguments.to_vec() }, stream)
    }

    unsafe fn allocate(&self, bytes: usize, stream: Stream) -> Result<usize> {
        count(|calls| calls.allocations += 1);
        let mut state = self.state();
        state.refuse_node(stream)?;
        state.memory.allocate(bytes)
    }

    unsafe fn free(&self, address: usize, stream: Stream) -> Result<()> {
        count(|calls| calls.frees += 1);
        let mut state = self.state();
        state.refuse_node(stream)?;
        state.memory.free(address)
    }

    fn allocate_persistent(&self, bytes: usize, _: Place) -> Result<usize> {
        count(|calls| calls.allocations += 1);
        self.state().memory.allocate(bytes)
    }

    unsafe fn fill(&self, address: usize, byte: u8, bytes: usize, stream: Stream) -> Result<()> {
        self.submit(Command::Fill { address, byte, bytes }, stream)
    }

    unsafe fn upload(&self, to: usize, from: *const u8, bytes: usize, stream: Stream) -> Result<()> {
        let mut state = self.state();
        state.wait_for(stream)?;
        state.memory.check(to, bytes)?;
        // SAFETY: the target lies in an allocation, and `from` holds so many bytes.
        unsafe { from.copy_to(to as *mut u8, bytes) };
        Ok(())
    }

    unsafe fn download(&self, to: *mut u8, from: usize, bytes: usize, stream: Stream) -> Result<()> {
        let mut state = self.state();
        state.wait_for(stream)?;
        state.memory.check(from, bytes)?;
        // SAFETY: the source lies in an allocation, and `to` has room for so many bytes.
        unsafe { to.copy_from(from as *const u8, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, to: usize, from: usize, bytes: usize, stream: Stream) -> Result<()> {
        self.submit(Command::Copy { to, from, bytes }, stream)
    }

    /// Work runs as it is queued, so every event has happened once it is recorded.
    unsafe fn record_event(&self, stream: Stream) -> Result<EventHandle> {
        let mut state = self.state();
        state.stream(stream)?;
        let event = state.next_serial() as usize;
        state.events.insert(event);
        Ok(EventHandle(event))
    }

    unsafe fn await_event(&self, event: EventHandle, stream: Option<Stream>) -> Result<()> {
        count(|calls| *if stream.is_some() { &mut calls.orderings } else { &mut calls.waits } += 1);
        self.state().events.get(&event.0).map(drop).ok_or_else(|| fault(format!("{event:?} is not live")))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        self.state().events.take(&event.0).map(drop).ok_or_else(|| fault(format!("{event:?} is not live")))
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut state = self.state();
        // Handles are reused, as a real driver's are.
        let stream = (1..).map(Stream).find(|stream| !state.streams.contains_key(stream)).expect("a handle is free");
        let id = state.next_serial();
        state.streams.insert(stream, StreamState { id, capture: None });
        Ok(stream)
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        self.state().streams.remove(&stream).map(drop).ok_or_else(|| fault(format!("{stream:?} is not live")))
    }

    unsafe fn synchronize(&self, stream: Stream) -> Result<()> {
        self.state().wait_for(stream)
    }

    unsafe fn stream_id(&self, stream: Stream) -> Result<Option<u64>> {
        Ok(Some(self.state().stream(stream)?.id))
    }

    unsafe fn capture_id(&self, stream: Stream) -> Result<Option<u64>> {
        Ok(self.state().stream(stream)?.capture.as_ref().map(|recording| recording.id))
    }

    unsafe fn give_to_graph(&self, value: Box<dyn Send>, stream: Stream) -> Result<()> {
        self.state().recording(stream).map(|recording| recording.kept.push(value))
    }

    unsafe fn begin_capture(&self, stream: Stream) -> Result<()> {
        let mut state = self.state();
        state.stream(stream)?.capture = Some(Recording { id: state.next_serial(), ..Recording::default() });
        Ok(())
    }

    unsafe fn end_capture(&self, stream: Stream) -> Result<Graph> {
        let mut state = self.state();
        let recording = std::mem::take(state.recording(stream)?);
        state.stream(stream)?.capture = None;
        let graph = Graph(recording.id as usize);
        state.graphs.insert(graph.0, recording);
        Ok(graph)
    }

    unsafe fn launch_graph(&self, graph: Graph, _: Stream) -> Result<()> {
        let mut state = self.state();
        let recording = state.take_graph(graph)?;
        let outcome = recording.commands.iter().try_for_each(|command| self.run(&mut state, command));
        state.graphs.insert(graph.0, recording);
        outcome
    }

    unsafe fn destroy_graph(&self, graph: Graph) -> Result<()> {
        self.state().take_graph(graph).map(drop)
    }
}
