// Uses C++20's ways to wait, and prints results that hold only if they all work.
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <future>
#include <iostream>
#include <latch>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

constexpr int thread_count = 16;
constexpr int rounds = 200;

template <typename Body> static void on_threads(Body body)
{
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (int place = 0; place < thread_count; place++)
        threads.emplace_back(body, place);
}

static long sum_in_phases()
{
    static thread_local long own;
    std::vector<long> shares(thread_count);
    long total = 0;
    std::barrier phase(thread_count, [&]() noexcept {
        for (long share : shares)
            total += share;
    });
    on_threads([&](int place) {
        for (int round = 0; round < rounds; round++) {
            shares[place] = own += place;
            phase.arrive_and_wait();
        }
    });
    return total;
}

static unsigned hash_in_turns()
{
    std::atomic<int> turn = 0;
    std::latch start(thread_count);
    unsigned hash = 0;
    on_threads([&](int place) {
        start.arrive_and_wait();
        for (int round = 0; round < rounds; round++) {
            for (int seen = turn; seen % thread_count != place; seen = turn)
                turn.wait(seen);
            hash = hash * 31 + place;
            turn++;
            turn.notify_all();
        }
    });
    return hash;
}

static bool stop_a_waiter()
{
    bool stopped = false;
    {
        std::jthread waiter([&](const std::stop_token &stop) {
            std::mutex mutex;
            std::unique_lock lock(mutex);
            std::condition_variable_any().wait(lock, stop, [] { return false; });
            stopped = stop.stop_requested();
        });
    } // Its destructor asks it to stop.
    return stopped;
}

int main()
{
    std::cout << "phases " << sum_in_phases() << " turns " << hash_in_turns() << " stopped "
              << stop_a_waiter() << '\n';
    try {
        std::async(std::launch::async, [] { throw std::runtime_error("thrown"); }).get();
    } catch (const std::runtime_error &error) {
        std::cout << "caught " << error.what() << '\n';
    }
}
