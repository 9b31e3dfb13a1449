// The waits of C++20, which libstdc++ builds on futexes of its own.
#include "patterns.h"

#include <array>
#include <atomic>
#include <barrier>
#include <latch>
#include <optional>
#include <semaphore>

namespace
{

template <typename Box> void *box_open()
{
    return new Box;
}

template <typename Box> void box_send(void *box, uint64_t token)
{
    static_cast<Box *>(box)->send(token);
}

template <typename Box> uint64_t box_receive(void *box)
{
    return static_cast<Box *>(box)->receive();
}

class alignas(CACHE_LINE) atomic_box
{
    std::atomic<int> full; // an int is waited on directly, and other types through a shared table
    uint64_t token = 0;

  public:
    void send(uint64_t sent)
    {
        token = sent;
        full = 1;
        full.notify_one();
    }

    uint64_t receive()
    {
        full.wait(0);
        full = 0;
        return token;
    }
};

class alignas(CACHE_LINE) semaphore_box
{
    std::counting_semaphore<> full{0};
    uint64_t token = 0;

  public:
    void send(uint64_t sent)
    {
        token = sent;
        full.release();
    }

    uint64_t receive()
    {
        full.acquire();
        return token;
    }
};

RING_WORKLOAD(run_atomic_wait, box_open<atomic_box>, box_send<atomic_box>, box_receive<atomic_box>)
RING_WORKLOAD(run_semaphore, box_open<semaphore_box>, box_send<semaphore_box>,
              box_receive<semaphore_box>)

// A latch serves once. When a round ends everyone has left the one before, whose latch is renewed
// for the round after next.
std::array<std::optional<std::latch>, 3> latches;

void meet_at_latch(const worker *self, uint64_t round)
{
    auto &latch = latches[round % latches.size()];
    CHECK(latch);
    latch->arrive_and_wait();
    if (self->index == 0)
        latches[(round + 2) % latches.size()].emplace(self->team_size);
}

void run_latch(int threads, long /*size*/)
{
    for (auto &latch : latches)
        latch.emplace(threads);
    run_meetings(nullptr, threads, meet_at_latch);
}

void run_barrier(int threads, long /*size*/)
{
    static std::barrier<> barrier(threads);
    run_meetings(nullptr, threads, [](const worker *, uint64_t) { barrier.arrive_and_wait(); });
}

} // namespace

const workload cxx_workloads[] = {
    {"cxx-atomic-wait", run_atomic_wait, 2, 16, 0, "a ring of std::atomic::wait"},
    {"cxx-semaphore", run_semaphore, 2, 16, 0, "a ring of std::counting_semaphore"},
    {"cxx-latch", run_latch, 1, 16, 0, "std::latch::arrive_and_wait"},
    {"cxx-barrier", run_barrier, 1, 16, 0, "std::barrier::arrive_and_wait"},
    {},
};
