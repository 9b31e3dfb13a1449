"""gdb's view of the Gs of a program on gmpthread, in a live process or a core file.

The layouts come from the anchor of src/sched/inspect.h, so the library may be stripped.
"""

import contextlib
import itertools
import os
import re
import struct

import gdb
import gdb.unwinder

ANCHOR = struct.Struct("<16s8Q16s256s3I")
FIELD = struct.Struct("<24s2I")
MAGIC = b"gmpthread anchor"
STATUSES = ("dead", "runnable", "running", "syscall", "waiting")
MUTEX_OWNER_OFFSET = 8
FUTEX_TID_MASK = 0x3FFFFFFF

ELF_HEADER = struct.Struct("<32xQ16xH")  # e_phoff, e_phnum
SEGMENT = struct.Struct("<2I2Q8xQ16x")  # p_type, p_flags, p_offset, p_vaddr, p_filesz
PT_LOAD, PF_W, PAGE_BYTES = 1, 2, 4096


def read(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_number(address, size):
    return int.from_bytes(read(address, size), "little")


def run(command):
    """Runs a command whose errors are the user's to read, not a fault of this script."""
    try:
        gdb.execute(command)
    except gdb.error as error:
        raise gdb.GdbError(str(error)) from None


def text(raw):
    decoded = raw.split(b"\0")[0].decode(gdb.host_charset(), "backslashreplace")
    return "".join(c if c.isprintable() else f"\\x{ord(c):02x}" for c in decoded)


class Runtime:
    """The runtime in the process that gdb has selected."""

    def __init__(self):
        files = gdb.execute("info files", to_string=True)
        section = re.search(r"(0x\w+) - 0x\w+ is \.gmpthread in (.*)", files)
        if not section:
            raise gdb.GdbError("The program has not loaded libgmpthread.so.")
        address, self.library = int(section[1], 16), section[2]
        (magic, itself, self.table, _, self.suspended, _, self.door_leave, _, _, _, reasons,
         self.g_bytes, self.gs_per_chunk, field_count) = ANCHOR.unpack(read(address, ANCHOR.size))
        if magic != MAGIC or itself != address:
            raise gdb.GdbError(f"{self.library} is not the build that the process loaded.")
        self.reasons = text(reasons).split(",")
        fields = FIELD.iter_unpack(read(address + ANCHOR.size, field_count * FIELD.size))
        self.fields = {text(name): (offset, size) for name, offset, size in fields}

    def field(self, address, name):
        offset, size = self.fields[name]
        return read_number(address + offset, size)

    def gs(self):
        count = self.field(self.table, "g_table.count")
        if not count:
            raise gdb.GdbError("The runtime is not running: no thread yet, or it stays native.")
        chunks = self.field(self.table, "g_table.chunks")
        live = []
        for number, first in enumerate(range(0, count, self.gs_per_chunk)):
            chunk = read_number(chunks + 8 * number, 8)
            slots = range(min(self.gs_per_chunk, count - first))
            live += [g for g in (G(self, chunk + i * self.g_bytes) for i in slots) if g["tid"]]
        return live

    def owns(self, frame):
        return gdb.solib_name(frame.pc()) == self.library


class G:
    def __init__(self, runtime, address):
        self.runtime = runtime
        self.memory = read(address, runtime.g_bytes)

    def raw(self, name):
        offset, size = self.runtime.fields["g." + name]
        return self.memory[offset : offset + size]

    def __getitem__(self, name):
        return int.from_bytes(self.raw(name), "little", signed=True)

    def __str__(self):
        return f'G{self["index"]} "{text(self.raw("name"))}"'

    def thread(self):
        """gdb's thread for the M that this G is on, or None."""
        if not self["cpu.on_cpu"]:
            return None
        tid = self.runtime.field(self["cpu.core"], "m.tid")
        for thread in gdb.selected_inferior().threads():
            if thread.ptid[1] == tid:
                return thread
        raise gdb.GdbError(f"{self} is on kernel thread {tid}, which gdb does not know.")

    def saved_registers(self):
        """Enough of them for the runtime's unwind tables to find the rest."""
        if self["frame"]:
            return {"rip": self.runtime.door_leave, "rsp": self["frame"], "rbx": self["frame"]}
        return {"rip": self.runtime.suspended, "rsp": self["cpu.sp"]}

    def state(self, by_tid):
        status = STATUSES[self["status"]]
        if status != "waiting":
            return status
        reason, target = self.runtime.reasons[self["wait_reason"]], self["wait_object"]
        if reason in ("read", "write", "poll") and target >= 0:
            return f"waiting: {reason} of fd {target}"
        if reason in ("sleep", "signal", "system call", "poll"):
            return f"waiting: {reason}"
        pointer = gdb.Value(target).cast(gdb.lookup_type("char").pointer().pointer())
        state = f"waiting: {reason} {pointer}"
        if reason in ("mutex", "PI futex"):
            word = target + (MUTEX_OWNER_OFFSET if reason == "mutex" else 0)
            holder = read_number(word, 4) & FUTEX_TID_MASK
            state += f" held by {by_tid.get(holder, f'tid {holder}')}" if holder else ""
        return state


class Graft(gdb.unwinder.Unwinder):
    """Makes a G whose registers are saved the caller of a thread's innermost frame.

    Unlike setting registers, this changes nothing in the process and works on a core file.
    """

    class FrameId:
        def __init__(self, sp, pc):
            self.sp, self.pc = sp, pc

    def __init__(self):
        super().__init__("gmpthread")
        self.g = self.host_sp = None

    def aim(self, g):
        self.g = None
        if g:
            self.host_sp = int(gdb.newest_frame().read_register("rsp"))
            self.g = g
        gdb.invalidate_cached_frames()

    def __call__(self, frame):
        if not self.g or int(frame.read_register("rsp")) != self.host_sp:
            return None
        sp, pc = frame.read_register("rsp"), frame.read_register("rip")
        saved = self.g.saved_registers()
        # An id below the G's frames, or gdb takes the stack for corrupt.
        info = frame.create_unwind_info(self.FrameId(gdb.Value(saved["rsp"]).cast(sp.type), pc))
        for name, value in saved.items():
            info.add_saved_register(name, gdb.Value(value).cast(frame.read_register(name).type))
        return info


class SkipFrames:
    """A frame filter that leaves out the innermost frames, which are the runtime's."""

    name, priority, enabled, count = "gmpthread", 100, False, 0

    def filter(self, frames):
        return itertools.dropwhile(lambda f: f.inferior_frame().level() < self.count, frames)


def first_program_frame(runtime, grafted):
    newest = frame = gdb.newest_frame()
    if grafted:
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        newest = frame = frame.older()
    while frame and runtime.owns(frame):
        frame = frame.older()
    return frame or newest


@contextlib.contextmanager
def selected(g):
    """Puts gdb in the innermost frame of the G's own code."""
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        host = g.thread()
        (host or thread).switch()
        grafted = not host or g["frame"]
        graft.aim(g if grafted else None)
        frame = first_program_frame(g.runtime, grafted)
        frame.select()
        skip_frames.count, skip_frames.enabled = frame.level(), True
        yield frame
    finally:
        skip_frames.enabled = False
        graft.aim(None)
        thread.switch()
        gdb.execute(f"select-frame level {level}")


def place_of(frame):
    line = frame.find_sal()
    source = f" at {line.symtab.filename}:{line.line}" if line.symtab else ""
    return f"{frame.name() or '??'}{source}"


class InfoGs(gdb.Command):
    """List the program's threads, which gmpthread runs as Gs.
Usage: info gs
A star marks the G that the selected kernel thread is running."""

    def __init__(self):
        super().__init__("info gs", gdb.COMMAND_STATUS, gdb.COMPLETE_NONE)

    def invoke(self, argument, from_tty):
        if argument:
            raise gdb.GdbError("Usage: info gs")
        gs = Runtime().gs()
        by_tid = {g["tid"]: g for g in gs}
        for g in gs:
            mark = "*" if g.thread() == gdb.selected_thread() else " "
            with selected(g) as frame:
                print(f'{mark} {g} tid={g["tid"]} {g.state(by_tid)}, in {place_of(frame)}')


class ApplyToG(gdb.Command):
    """Run a command on the stack of a G, or of each G.
Usage: g NUMBER|all [COMMAND]
COMMAND is "backtrace" unless given. It may look, but must not resume the program.
Examples: g 3; g all bt 5; g 3 bt full; g 3 print request->path"""

    def __init__(self):
        super().__init__("g", gdb.COMMAND_STACK, gdb.COMPLETE_COMMAND)

    def invoke(self, argument, from_tty):
        parsed = re.fullmatch(r"(?:all|G?(\d+))(?:\s+(.*))?", argument.strip())
        if not parsed:
            raise gdb.GdbError("Usage: g NUMBER|all [COMMAND]")
        number, command = parsed.groups()
        gs = [g for g in Runtime().gs() if number is None or g["index"] == int(number)]
        if not gs:
            raise gdb.GdbError(f'There is no G{number}; "info gs" lists them.')
        for g in gs:
            if number is None:
                print(f"\n{g}:")
            with selected(g):
                run(command or "backtrace")


def writable_segments(core):
    """The file offset, address and size of each."""
    table, count = ELF_HEADER.unpack(core.read(ELF_HEADER.size))
    core.seek(table)
    for kind, flags, *place in SEGMENT.iter_unpack(core.read(count * SEGMENT.size)):
        if kind == PT_LOAD and flags & PF_W:
            yield place


def readable_blocks(start, end, step=1 << 20):
    for address in range(start, end, step):
        stop = min(address + step, end)
        try:
            yield address, read(address, stop - address)
        except gdb.MemoryError:
            if step > PAGE_BYTES:
                yield from readable_blocks(address, stop, PAGE_BYTES)


class SaveCore(gdb.Command):
    """Save a core file, with the stacks of the Gs.
Usage: gcore [FILENAME]
generate-core-file gives up on a mapping at its first guard page. This runs it, and then fills in
what it left out."""

    def __init__(self):
        super().__init__("gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument, from_tty):
        path = os.path.expanduser(argument.strip()) or f"core.{gdb.selected_inferior().pid}"
        run(f"generate-core-file {path}")
        with open(path, "r+b") as core:
            for offset, start, size in writable_segments(core):
                for address, block in readable_blocks(start, start + size):
                    if block.count(0) < len(block):
                        os.pwrite(core.fileno(), block, offset + address - start)
        print("Filled in the readable parts of those sections.")


graft, skip_frames = Graft(), SkipFrames()
gdb.unwinder.register_unwinder(None, graft, replace=True)
gdb.frame_filters[skip_frames.name] = skip_frames
InfoGs()
ApplyToG()
SaveCore()
# The runtime catches system calls with the first and preempts with the second.
gdb.execute("handle SIGSYS SIGURG nostop noprint pass", to_string=True)
