//! The part of the stand-in that calls MPI. A static program cannot load a library, so `build.rs` compiles this small
//! one, and the host's own loader puts it into `true`, where it runs in place of `main`. Python loads it with ctypes.
//!
//! Every MPI handle is passed as one machine word. That fits a pointer, and an `int` is read from its low half.

#![no_std]

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::ptr::{null, null_mut};

#[allow(dead_code, reason = "the stand-in uses the rest")]
mod terms;

use terms::*;

type Handle = usize;

const LAZY_AND_GLOBAL: c_int = 0x101;
/// More than any MPI sends without first asking the receiver.
const LARGE_BYTES: usize = 256 << 10;
/// One jumbo frame. A virtual switch may drop that, and yet pass a larger message that is not yet cut into frames.
const MEDIUM_BYTES: usize = 8000;
/// An MPI may use its networks in turn, so one message tries only one of them.
const MEDIUM_ROUNDS: usize = 3;
/// What loses only full-size packets is a host's port, so in a larger job a few peers of each rank are enough.
const ALL_PAIRS_IN_FULL_UP_TO: usize = 16;
const SMALL_BYTES: usize = 8;
/// The peers that a rank talks to at once.
const WINDOW: usize = 8;
const NAME_BYTES: usize = 256;
const MAX_WORDS: usize = 32;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
    fn getenv(name: *const c_char) -> *const c_char;
    fn unsetenv(name: *const c_char) -> c_int;
    fn strdup(text: *const c_char) -> *mut c_char;
    fn strsep(text: *mut *mut c_char, separators: *const c_char) -> *mut c_char;
    fn strtoull(text: *const c_char, end: *mut *mut c_char, base: c_int) -> u64;
    fn dprintf(fd: c_int, format: *const c_char, ...) -> c_int;
    fn gethostname(name: *mut c_char, bytes: usize) -> c_int;
    safe fn calloc(count: usize, bytes: usize) -> *mut c_void;
    safe fn close(fd: c_int) -> c_int;
    safe fn sched_yield() -> c_int;
    safe fn sleep(seconds: c_uint) -> c_uint;
    safe fn exit(status: c_int) -> !;
}

/// Calls a function of the MPI library, and ends the rank if that fails.
macro_rules! call {
    ($mpi:expr, $name:literal $(, $argument:expr)*) => {{
        // SAFETY: each argument is a pointer or an integer, which the C ABI passes as one word.
        let status = unsafe {
            let function: extern "C" fn($(call!(@word $argument)),*) -> c_int =
                core::mem::transmute($mpi.symbol($name));
            function($($argument as usize),*)
        };
        if status != 0 {
            exit(CALL_FAILED);
        }
    }};
    (@word $argument:expr) => { usize };
}

/// The lines of a variable that the stand-in has set.
struct Lines(*mut c_char);

impl Lines {
    fn of(variable: &CStr) -> Self {
        // SAFETY: both are C strings, and the copy is never freed.
        unsafe {
            let value = getenv(variable.as_ptr());
            Self(if value.is_null() { null_mut() } else { strdup(value) })
        }
    }

    fn number(&mut self) -> Option<u64> {
        // SAFETY: a line is a C string.
        self.next().map(|line| unsafe { strtoull(line.as_ptr(), null_mut(), 10) })
    }
}

impl Iterator for Lines {
    type Item = &'static CStr;

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the text is our own copy, and `strsep` accepts its null end.
        unsafe {
            let line = strsep(&mut self.0, c"\n".as_ptr());
            (!line.is_null()).then(|| CStr::from_ptr(line))
        }
    }
}

struct Mpi {
    library: *mut c_void,
    world: Handle,
    own: Handle,
    byte: Handle,
    /// What stands before each report.
    prefix: *const c_char,
    rank: usize,
    size: usize,
}

fn zeroed<T>(count: usize) -> &'static mut [T] {
    let memory = calloc(count, size_of::<T>());
    if memory.is_null() {
        exit(CALL_FAILED);
    }
    // SAFETY: it is used only for integers, for which zero is a value.
    unsafe { core::slice::from_raw_parts_mut(memory.cast(), count) }
}

/// Each library comes after those that it needs, so that the program's own choice of them holds. MPI's is the last.
fn load() -> *mut c_void {
    // SAFETY: each is a C string, and `dlerror` has a message after a failure.
    unsafe {
        let libraries = Lines::of(LIBRARIES_VARIABLE).map(|path| dlopen(path.as_ptr(), LAZY_AND_GLOBAL));
        let library = libraries.fold(null_mut(), |_, library| library);
        if library.is_null() {
            dprintf(2, c"error while loading shared libraries: %s\n".as_ptr(), dlerror());
            exit(NOT_LOADED);
        }
        library
    }
}

impl Mpi {
    /// Open MPI's handles are symbols. Those of the MPICH family and of the standard ABI are constants.
    fn of(library: *mut c_void) -> Self {
        let prefix = Lines::of(PREFIX_VARIABLE).next().unwrap_or_default().as_ptr();
        let mpi = Self { library, world: 0, own: 0, byte: 0, prefix, rank: 0, size: 0 };
        let [world, own, byte] = if !mpi.symbol(c"ompi_mpi_comm_world").is_null() {
            [c"ompi_mpi_comm_world", c"ompi_mpi_comm_self", c"ompi_mpi_byte"].map(|name| mpi.symbol(name) as Handle)
        } else if mpi.has_standard_abi() {
            [0x101, 0x102, 0x247]
        } else if !mpi.symbol(c"MPIR_Dup_fn").is_null() {
            [0x4400_0000, 0x4400_0001, 0x4c00_010d]
        } else {
            exit(UNKNOWN_ABI)
        };
        Self { world, own, byte, ..mpi }
    }

    fn symbol(&self, name: &CStr) -> *mut c_void {
        // SAFETY: the library stays loaded.
        unsafe { dlsym(self.library, name.as_ptr()) }
    }

    fn has_standard_abi(&self) -> bool {
        let (mut major, mut minor): (c_int, c_int) = (-1, -1);
        if !self.symbol(c"MPI_Abi_get_version").is_null() {
            call!(self, c"MPI_Abi_get_version", &raw mut major, &raw mut minor);
        }
        major > 0
    }

    fn reach(&self, stage: &CStr) {
        // SAFETY: the format takes two C strings.
        unsafe { dprintf(1, c"\n%s{\"reached\":\"%s\"}\n".as_ptr(), self.prefix, stage.as_ptr()) };
    }

    fn initialise(&mut self) {
        let (mut is_initialised, mut rank, mut size): (c_int, c_int, c_int) = (0, 0, 0);
        call!(self, c"MPI_Initialized", &raw mut is_initialised);
        if is_initialised == 0 {
            call!(self, c"MPI_Init", 0, 0);
        }
        call!(self, c"MPI_Comm_rank", self.world, &raw mut rank);
        call!(self, c"MPI_Comm_size", self.world, &raw mut size);
        // SAFETY: the format takes a C string and two integers.
        unsafe { dprintf(1, c"\n%s{\"joined\":{\"rank\":%d,\"size\":%d}}\n".as_ptr(), self.prefix, rank, size) };
        (self.rank, self.size) = (rank as usize, size as usize);
    }

    /// Sends to the first rank of each pair, and receives from the second.
    fn trade(&self, peers: &[(usize, usize)], bytes: usize, buffers: &mut [u8]) {
        let (sent, received) = buffers.split_at_mut(LARGE_BYTES);
        let mut requests: [[Handle; 2]; WINDOW] = [[0; 2]; WINDOW];
        let places = received.chunks_exact_mut(LARGE_BYTES).zip(&mut requests);
        for (&(to, from), (buffer, [receipt, dispatch])) in peers.iter().zip(places) {
            buffer[bytes - 1] = 0;
            call!(self, c"MPI_Irecv", buffer.as_mut_ptr(), bytes, self.byte, from, 0, self.world, &raw mut *receipt);
            call!(self, c"MPI_Isend", sent.as_ptr(), bytes, self.byte, to, 0, self.world, &raw mut *dispatch);
        }
        requests.iter_mut().take(peers.len()).flatten().for_each(|request| self.wait(request));
        let mut arrivals = peers.iter().zip(received.chunks_exact(LARGE_BYTES));
        if arrivals.any(|(&(_, from), buffer)| buffer[bytes - 1] != signature(from)) {
            exit(WRONG_DATA);
        }
    }

    /// Unlike `MPI_Wait`, it leaves the core to whoever needs it.
    fn wait(&self, request: &mut Handle) {
        let (mut is_done, mut status): (c_int, [u64; 8]) = (0, [0; 8]);
        loop {
            call!(self, c"MPI_Test", &raw mut *request, &raw mut is_done, status.as_mut_ptr());
            if is_done != 0 {
                return;
            }
            sched_yield();
        }
    }

    /// At each distance, every rank sends that far round the ring. The nearer half goes first, so that each
    /// connection is opened from one side only, as in most programs.
    fn go_round(&self, bytes: usize, buffers: &mut [u8]) {
        let all_up_to = if bytes == SMALL_BYTES { ALL_PAIRS_UP_TO } else { ALL_PAIRS_IN_FULL_UP_TO };
        let is_tried = |distance: &usize| self.size <= all_up_to || distance.is_power_of_two();
        let halfway = self.size.div_ceil(2);
        for half in [1..halfway, halfway.max(1)..self.size] {
            let mut distances = half.filter(is_tried).peekable();
            while distances.peek().is_some() {
                let (mut peers, mut count) = ([(0, 0); WINDOW], 0);
                for (pair, distance) in peers.iter_mut().zip(&mut distances) {
                    *pair = ((self.rank + distance) % self.size, (self.rank + self.size - distance) % self.size);
                    count += 1;
                }
                self.trade(&peers[..count], bytes, buffers);
            }
        }
    }

    /// `hosts` holds this host's number, and then two for each pair of hosts that must talk.
    fn try_doubted_pairs(&self, mut hosts: Lines, buffers: &mut [u8]) {
        let (own, all) = (hosts.number().unwrap_or(0), zeroed::<u64>(self.size));
        if hosts.0.is_null() {
            return;
        }
        call!(self, c"MPI_Allgather", &raw const own, 8, self.byte, all.as_mut_ptr(), 8, self.byte, self.world);
        while let (Some(one), Some(other)) = (hosts.number(), hosts.number()) {
            let peer = match [one, other].map(|host| all.iter().position(|it| *it == host)) {
                [Some(first), Some(second)] if first == self.rank => second,
                [Some(first), Some(second)] if second == self.rank => first,
                _ => continue,
            };
            self.trade(&[(peer, peer)], LARGE_BYTES, buffers);
        }
    }

    /// `order` holds the seconds to wait first, and then the doubted hosts.
    fn exchange(&self, mut order: Lines) {
        sleep(order.number().unwrap_or(0) as c_uint);
        let buffers = zeroed::<u8>((1 + WINDOW.min(self.size)) * LARGE_BYTES);
        buffers[..LARGE_BYTES].fill(signature(self.rank));
        self.go_round(SMALL_BYTES, buffers);
        self.reach(c"small_messages");
        (0..MEDIUM_ROUNDS).for_each(|_| self.go_round(MEDIUM_BYTES, buffers));
        self.go_round(LARGE_BYTES, buffers);
        if self.size > ALL_PAIRS_IN_FULL_UP_TO {
            self.try_doubted_pairs(order, buffers);
        }
        self.reach(c"large_messages");
        call!(self, c"MPI_Barrier", self.world);
    }

    /// `order` holds the number of children, the number of keys, each key and its value, and the children's command.
    fn spawn(&self, mut order: Lines) {
        let (count, keys) = (order.number().unwrap_or(0), order.number().unwrap_or(0));
        let (mut info, mut children): (Handle, Handle) = (0, 0);
        call!(self, c"MPI_Info_create", &raw mut info);
        for _ in 0..keys {
            let (key, value) = (order.next().unwrap_or_default(), order.next().unwrap_or_default());
            call!(self, c"MPI_Info_set", info, key.as_ptr(), value.as_ptr());
        }
        let mut words = [null::<c_char>(); MAX_WORDS + 1];
        words.iter_mut().zip(order.take(MAX_WORDS)).for_each(|(word, line)| *word = line.as_ptr());
        let (program, arguments, codes) = (words[0], words[1..].as_ptr(), zeroed::<c_int>(count as usize).as_mut_ptr());
        call!(self, c"MPI_Comm_spawn", program, arguments, count, info, 0, self.own, &raw mut children, codes);
        let (name, status) = (zeroed::<c_char>(NAME_BYTES).as_mut_ptr(), zeroed::<u64>(8).as_mut_ptr());
        for child in 0..count {
            call!(self, c"MPI_Recv", name, NAME_BYTES, self.byte, child, 0, children, status);
            // SAFETY: the format takes two C strings, and the child has left the name's last byte zero.
            unsafe { dprintf(1, c"\n%s{\"child\":\"%s\"}\n".as_ptr(), self.prefix, name) };
        }
        call!(self, c"MPI_Comm_disconnect", &raw mut children);
    }

    fn answer_parent(&self) {
        let (mut parent, name): (Handle, _) = (0, zeroed::<c_char>(NAME_BYTES).as_mut_ptr());
        // SAFETY: the name has that much room.
        unsafe { gethostname(name, NAME_BYTES - 1) };
        call!(self, c"MPI_Comm_get_parent", &raw mut parent);
        call!(self, c"MPI_Send", name, NAME_BYTES, self.byte, 0, 0, parent);
        call!(self, c"MPI_Comm_disconnect", &raw mut parent);
    }
}

/// Never zero, which is what an empty buffer holds.
fn signature(rank: usize) -> u8 {
    (rank % 255) as u8 + 1
}

#[unsafe(no_mangle)]
pub extern "C" fn clustercheck_stand_in() {
    let mut task = Lines::of(TASK_VARIABLE);
    let mut mpi = Mpi::of(load());
    // SAFETY: a C string. No program that MPI starts must take itself for a rank.
    unsafe { unsetenv(LIBRARIES_VARIABLE.as_ptr()) };
    mpi.reach(c"loaded");
    mpi.initialise();
    match task.next() {
        Some(name) if name == SPAWN => mpi.spawn(task),
        Some(name) if name == ANSWER_PARENT => mpi.answer_parent(),
        _ => mpi.exchange(task),
    }
    call!(mpi, c"MPI_Finalize");
    mpi.reach(c"finished");
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

/// Python loads the helper before it names any library, and calls it later.
extern "C" fn start() {
    if Lines::of(LIBRARIES_VARIABLE).next().is_none() {
        return;
    }
    // The real program has neither this descriptor nor our preloading.
    Lines::of(IMAGE_VARIABLE).number().map(|fd| close(fd as c_int));
    // SAFETY: a C string.
    unsafe { unsetenv(c"LD_PRELOAD".as_ptr()) };
    clustercheck_stand_in();
    exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(UNKNOWN_ABI)
}
