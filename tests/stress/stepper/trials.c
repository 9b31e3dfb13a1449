#include "trials.h"

#include "probes.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <ucontext.h>

enum {
    WARM_UPS = 20, /* a site is patched after 16 traps */
    WARM_UP_ROUNDS = 8,
    MOST_STEPS = 20000,
    TRIAL_COST_IN_STEPS = 100,
    BYSTANDERS = 2, /* one for each P */
    /* The stepped thread may hold a lock that the disturbance needs, or be in no G. */
    PATIENCE_MS = 10,
    FIRST_PATIENCE_MS = 2000
};

typedef enum {
    PREEMPTION,
    SIGNAL,
    CANCELLATION,
    NOTHING
} Disturbance;

static const Window *window;
static Channel alarms[BYSTANDERS];
static struct {
    _Atomic Disturbance disturbance;
    atomic_bool is_last;
    atomic_bool signal_is_due; /* it was sent while the thread was held */
    atomic_int bystanders_run;
} *trial;

/* ---- In the traced process ---- */

static sem_t noticed, dismissed;
static atomic_bool was_unwound;
static void *_Atomic interrupted_pc;

static void take(sem_t *semaphore)
{
    OK(TEMP_FAILURE_RETRY(sem_wait(semaphore)));
}

static void notice_signal(int, siginfo_t *, void *context)
{
    interrupted_pc = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    spoil_vectors();
    OK(sem_post(&noticed));
}

static void stand_by(void)
{
    static atomic_int count;
    for (int alarm = alarms[count++].reader; get_byte(alarm);) {
        spoil_vectors();
        trial->bystanders_run++;
        OK(sem_post(&noticed));
    }
}

static void cross_window(void)
{
    if (window->prepare)
        window->prepare();
    if (window->cancels_asynchronously)
        ZERO(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr));
    interrupted_pc = nullptr;
    window->run();
    CHECK(!trial->signal_is_due || interrupted_pc);
    ZERO(pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr));
    if (window->verify)
        window->verify();
    take(&dismissed);
}

static void note_unwinding(void *)
{
    was_unwound = true;
}

/* Under -fexceptions the clean-up runs only if the unwinder finds its way to this very call. */
static void be_stepped(void)
{
    Body *volatile call = cross_window;
    pthread_cleanup_push(note_unwinding, nullptr);
    call();
    pthread_cleanup_pop(false);
}

static void cancel_stepped(pthread_t stepped)
{
    was_unwound = false;
    ZERO(pthread_cancel(stepped));
    MARK(MARK_SENT);
    CHECK(join(stepped) == PTHREAD_CANCELED);
    CHECK(was_unwound);
}

static void disturb_and_dismiss(pthread_t stepped, Disturbance disturbance)
{
    if (disturbance == SIGNAL)
        ZERO(pthread_kill(stepped, SIGUSR1));
    MARK(MARK_SENT);
    for (int left = disturbance == PREEMPTION ? BYSTANDERS : disturbance == SIGNAL; left; left--)
        take(&noticed);
    if (disturbance == SIGNAL) /* a handler never sees a stub */
        CHECK(dladdr(interrupted_pc, &(Dl_info){}));
    if (window->release)
        window->release();
    OK(sem_post(&dismissed));
    CHECK(join(stepped) == nullptr);
    FAILS_WITH(EAGAIN, sem_trywait(&noticed));
}

static void send_disturbances(void)
{
    OK(sem_init(&noticed, false, 0));
    OK(sem_init(&dismissed, false, 0));
    handle(SIGUSR1, notice_signal, 0);
    start_team(BYSTANDERS, stand_by);
    if (window->set_up)
        window->set_up();
    for (bool is_last = false; !is_last;) {
        pthread_t stepped = start(be_stepped);
        MARK(MARK_READY);
        is_last = trial->is_last;
        if (trial->disturbance == CANCELLATION)
            cancel_stepped(stepped);
        else
            disturb_and_dismiss(stepped, trial->disturbance);
    }
    if (window->conclude)
        window->conclude();
}

/* ---- In the tracer ---- */

static pid_t first_thread; /* sysmon on the runtime, and natively the sender */
static int preemptions, traps;
static char label[256];

static void describe_trial(pid_t stepped, bool is_held, int steps)
{
    static const char *const names[] = {"a preemption", "a signal", "a cancellation", "nothing"};
    char position[128] = "rest";
    if (is_held)
        describe_position(stepped, position, sizeof position);
    snprintf(label, sizeof label, "%s after %d steps, at %s", names[trial->disturbance], steps,
             position);
}

static void cause_preemption(pid_t stepped)
{
    trial->bystanders_run = 0;
    for (int i = 0; i < BYSTANDERS; i++)
        put_byte(alarms[i].writer, 'x');
    long end = now_ns() + (preemptions ? PATIENCE_MS : FIRST_PATIENCE_MS) * MS;
    while (!has_signal_pending(stepped) && !trial->bystanders_run && now_ns() < end)
        serve_briefly();
    preemptions += has_signal_pending(stepped);
}

/* Returns the steps taken, which are fewer than wanted if the window is shorter. */
static int run_trial(Disturbance disturbance, int wanted_steps, bool is_last)
{
    pid_t sender = await_mark(MARK_READY), stepped = await_mark(MARK_BEGIN);
    trial->disturbance = disturbance;
    trial->is_last = is_last;
    trial->signal_is_due = false;

    int steps = 0;
    StepResult result = STEPPED;
    if (first_thread != sender)
        hold_asleep(first_thread);
    for (; steps < wanted_steps && result != AT_MARK && result != ASLEEP; steps++)
        traps += (result = step(stepped)) == TRAPPED;
    describe_trial(stepped, result != ASLEEP, steps);
    if (first_thread != sender)
        release(first_thread);

    if (disturbance == PREEMPTION)
        cause_preemption(stepped);
    release(sender);
    for (long end = now_ns() + PATIENCE_MS * MS; !is_at_mark(MARK_SENT) && now_ns() < end;)
        serve_briefly();
    if (result != ASLEEP) {
        trial->signal_is_due = disturbance == SIGNAL && is_at_mark(MARK_SENT);
        release(stepped);
    }
    release(await_mark(MARK_SENT));
    return steps;
}

/* Warms the window up until it takes the door that it is meant to, and returns its steps. Sites
 * share the patcher's counters, so one may need more traps than usual. */
static int measure_window(void)
{
    for (int round = 0; round < WARM_UP_ROUNDS; round++) {
        for (int i = 0; i < WARM_UPS; i++)
            run_trial(NOTHING, 0, false);
        traps = 0;
        int length = run_trial(NOTHING, MOST_STEPS, false);
        if ((traps > 0) == (window->traps && preloaded_procs()))
            return length;
    }
    FAIL("the window takes another door: it has %d traps", traps);
}

static void report_hang(int, siginfo_t *, void *)
{
    FAIL("ended from outside");
}

void disturb_everywhere(const Window *subject)
{
    if (preloaded_procs() && preloaded_procs() != BYSTANDERS)
        FAIL("stepping needs GMP_PROCS=%d", BYSTANDERS);
    window = subject;
    trial = shared_memory(sizeof *trial);
    for (int i = 0; i < BYSTANDERS; i++)
        alarms[i] = open_pipe();
    keep_to_one_cpu(); /* so that a step wakes no idle core */
    first_thread = trace_child(send_disturbances);
    now_checking(label);
    handle(SIGTERM, report_hang, 0);

    int length = measure_window();
    int trials = 1 + (int)setting("STRESS_STEPS", 3000) / (length / 2 + TRIAL_COST_IN_STEPS);
    int stride = 1 + length / trials;
    for (Disturbance disturbance = 0; disturbance < NOTHING; disturbance++) {
        int steps = (int)((setting("STRESS_FIRST_SEED", 1) + disturbance) % stride);
        while (steps < 2 * length && run_trial(disturbance, steps, false) == steps)
            steps += stride;
    }
    run_trial(NOTHING, 0, true);
    finish_tracing();
    CHECK(preemptions || !preloaded_procs());
}
