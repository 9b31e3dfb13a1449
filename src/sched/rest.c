/* A rest: the time in which every P is idle.
 *
 * Sysmon sleeps through rests. A process that mostly rests is idle again before sysmon could find
 * anything to do, so it only sets an alarm, at a fifth of the cost of a wake-up. */
#include "os/options.h"
#include "sched/sched.h"

constexpr int STANDING_ALARM_MS = 8;
/* After a longer rest, a standing alarm would have to be put off every time. */
#define LONG_REST CYCLES_IN_MICROSECONDS(4000)

enum alarm {
    ALARM_OFF,
    ALARM_UNTIL_REST,
    ALARM_STANDING /* it is put off again and again */
};

/* Under sched.lock. Times are in cycles. */
static RUN_STATE struct {
    uint64_t began, ended, alarm_due;
    enum alarm alarm;
    bool works_briefly; /* between the last two rests */
    bool has_ended_since_look;
} rest;

void rest_begin(uint64_t now)
{
    rest.began = now;
    if (rest.alarm == ALARM_UNTIL_REST) {
        rest.alarm = ALARM_OFF;
        sysmon_set_alarm(NEVER);
    }
}

static bool set_alarm(enum alarm alarm, uint64_t now, uint64_t rested)
{
    if (alarm == rest.alarm && now + rested + rested / 4 < rest.alarm_due)
        return true;
    uint64_t milliseconds = alarm == ALARM_STANDING ? STANDING_ALARM_MS : 1;
    rest.alarm = alarm;
    rest.alarm_due = now + CYCLES_IN_MICROSECONDS(1000 * milliseconds);
    return sysmon_set_alarm(milliseconds * MILLISECOND);
}

void rest_end(uint64_t now)
{
    uint64_t worked = os_elapsed(rest.ended, rest.began), rested = os_elapsed(rest.began, now);
    rest.works_briefly = worked < min_u64(LONG_BURST, rested / 2);
    rest.ended = now;
    rest.has_ended_since_look = true;
    sharing_skip_rest(rest.began, rested);
    if (!load_relaxed(&sched.sysmon_asleep))
        return;
    enum alarm alarm = rested > LONG_REST   ? ALARM_UNTIL_REST
                       : rest.works_briefly ? ALARM_STANDING
                                            : ALARM_OFF;
    if (alarm != ALARM_OFF && !options.shuffle && set_alarm(alarm, now, rested))
        return;
    store_relaxed(&sched.sysmon_asleep, false);
    m_wake(sched.sysmon);
}

bool rest_lets_sysmon_sleep(bool has_long_found_rest)
{
    lock_take(&sched.lock, RANK_SCHED);
    bool asleep = sched.idle_count == sched.procs && !sched.needs_m &&
                  (!rest.has_ended_since_look || (has_long_found_rest && rest.works_briefly));
    sched.sysmon_asleep = asleep;
    rest.alarm = ALARM_OFF;
    rest.has_ended_since_look = false;
    lock_drop(&sched.lock, RANK_SCHED);
    return asleep;
}
