// C++ threads, and unwinding through the runtime.
#include "harness/blockers.h"

#include <atomic>
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <cxxabi.h>
#include <future>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

static constexpr int THREADS = 8;
static std::atomic<int> destroyed, caught;

struct Counted {
    ~Counted()
    {
        destroyed++;
    }
};

template <typename Function> static void in_parallel(Function function)
{
    std::vector<std::jthread> threads(THREADS);
    for (int id = 0; id < THREADS; id++)
        threads[id] = std::jthread(function, id);
}

COLD_CASE(mutexes_and_condition_variables)
{
    std::mutex mutex;
    std::condition_variable changed;
    int turn = 0;
    in_parallel([&](int id) {
        for (int round = 0; round < 100; round++) {
            std::unique_lock lock(mutex);
            CHECK(changed.wait_for(lock, 10min, [&] { return turn % THREADS == id; }));
            turn++;
            changed.notify_all();
        }
    });
    CHECK_EQ(turn, 100 * THREADS);

    std::shared_timed_mutex shared;
    std::unique_lock writing(shared);
    in_parallel([&](int) { TAKES_AT_LEAST(5, CHECK(!shared.try_lock_shared_for(5ms))); });
}

CASE(atomic_waits_latches_and_barriers)
{
    std::atomic<int> stage = 0;
    std::latch arrived(THREADS);
    int phases = 0;
    std::barrier barrier(THREADS, [&]() noexcept { phases++; });
    std::jthread opener([&] {
        arrived.wait();
        check_threads_are_parked();
        stage = 1;
        stage.notify_all();
    });
    in_parallel([&](int) {
        arrived.count_down();
        stage.wait(0);
        for (int round = 0; round < 20; round++)
            barrier.arrive_and_wait();
    });
    CHECK_EQ(phases, 20);
}

CASE(futures_carry_values_and_exceptions)
{
    std::promise<int> input;
    auto value = input.get_future();
    auto doubled = std::async(std::launch::async, [&] { return 2 * value.get(); });
    CHECK(doubled.wait_for(5ms) == std::future_status::timeout);
    input.set_value(21);
    CHECK_EQ(doubled.get(), 42);
    try {
        std::async(std::launch::async, [] { throw std::runtime_error("thrown"); }).get();
        FAIL("no exception");
    } catch (const std::runtime_error &error) {
        CHECK_TEXT(error.what(), "thrown");
    }
}

CASE(exceptions_in_flight_are_per_thread)
{
    struct Sleeper {
        ~Sleeper()
        {
            usleep(10);
            CHECK_EQ(std::uncaught_exceptions(), 1);
        }
    };
    in_parallel([](int id) {
        for (int round = 0; round < 50; round++) {
            try {
                try {
                    Sleeper sleeper;
                    throw std::out_of_range(std::to_string(id));
                } catch (...) {
                    usleep(10);
                    throw;
                }
            } catch (const std::out_of_range &error) {
                CHECK(error.what() == std::to_string(id));
                caught++;
            }
        }
    });
    CHECK_EQ(caught, 50 * THREADS);
}

CASE(static_and_thread_local_objects)
{
    std::atomic<int> constructions = 0;
    in_parallel([&](int) {
        thread_local Counted own;
        static int value = (nap(5), ++constructions);
        CHECK_EQ(value, 1);
    });
    CHECK_EQ(destroyed, THREADS);
}

static void block_with_objects_alive()
{
    Counted outer;
    try {
        Counted inner;
        call_blocker();
    } catch (abi::__forced_unwind &) {
        CHECK_EQ(destroyed, 1);
        caught++;
        throw;
    }
}

static void check_cancellation_unwinds(Body *body)
{
    destroyed = caught = 0;
    pthread_t thread = start_blocked(body);
    ZERO(pthread_cancel(thread));
    CHECK(join(thread) == PTHREAD_CANCELED);
    CHECK_EQ(destroyed, 2);
    CHECK_EQ(caught, 1);
}

CASE(cancellation_runs_destructors)
{
    for_each_blocker(CANCELS, 0, [] { check_cancellation_unwinds(block_with_objects_alive); });
}

static void block_asynchronously()
{
    ZERO(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr));
    block_with_objects_alive();
}

CASE(asynchronous_cancellation_runs_destructors)
{
    for_each_blocker(0, CANCELS, [] { check_cancellation_unwinds(block_asynchronously); });
}

CASE(pthread_exit_runs_destructors)
{
    in_thread([] {
        Counted object;
        pthread_exit(nullptr);
    });
    CHECK_EQ(destroyed, 1);
}
