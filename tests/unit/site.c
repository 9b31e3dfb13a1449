/* The patcher's plans and stubs, on the functions of site_samples.S. */
#include "cpu/site.h"
#include "unit.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sample {
    long (*function)(void);
    uintptr_t end, site, replay, hole;
};
enum {
    USUAL_WRAPPER = 0,
    SEVERAL_REPLAYED = 1,
    HOP = 3
};

extern const struct sample samples[];
extern const int sample_count;
extern char samples_text[], samples_text_end[], sample_door[];

static thread_local uintptr_t current_g;
alignas(PAGE_BYTES) static struct stub stub;

static bool is_ours(uintptr_t address)
{
    return address == stub.plan.replay || address == stub.plan.hole || address == stub.plan.site;
}

static bool survey(const struct sample *sample, struct site_plan *plan)
{
    return site_survey(plan, (uintptr_t)sample->function, sample->end, is_ours);
}

static struct site_plan plan_for(const struct sample *sample)
{
    struct site_plan plan = {.site = sample->site};
    ck_assert(survey(sample, &plan));
    return plan;
}

static void serialize_alone(void)
{
    compiler_barrier();
}

static void allow_everything(void *code, size_t bytes)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): the code is patched as it runs */
    ck_assert_int_eq(mprotect(code, bytes, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
}

static void patch(const struct site_plan *plan)
{
    allow_everything(samples_text, (uintptr_t)samples_text_end - (uintptr_t)samples_text);
    allow_everything(&stub, sizeof stub);
    ck_assert(site_build_stub(&stub, plan, (int32_t)((uintptr_t)&current_g - cpu_tls())));
    stub.door = sample_door;
    site_redirect(&stub, serialize_alone);
}

TEST_EACH(each_sample_gets_its_plan_and_then_works_with_and_without_a_g, sample_count)
{
    const struct sample *sample = &samples[_i];
    struct site_plan plan = plan_for(sample);
    ck_assert_uint_eq(plan.replay, sample->replay);
    ck_assert_uint_eq(plan.hole, sample->hole);
    if (!plan.replay && !plan.hole)
        return;
    patch(&plan);
    ck_assert_int_eq(sample->function(), getpid());
    current_g = 1UL << 40;
    ck_assert_int_eq(sample->function(), current_g + SYS_getpid);
}

TEST(only_a_whole_syscall_instruction_is_a_site)
{
    const struct sample *sample = &samples[USUAL_WRAPPER];
    for (uintptr_t at = (uintptr_t)sample->function; at < sample->end; at++)
        ck_assert_int_eq(survey(sample, &(struct site_plan){.site = at}), at == sample->site);
}

TEST(a_replayed_function_still_decodes_and_offers_no_more)
{
    struct site_plan plan = plan_for(&samples[SEVERAL_REPLAYED]);
    patch(&plan);
    plan = plan_for(&samples[SEVERAL_REPLAYED]);
    ck_assert(!plan.replay && !plan.hole);
}

TEST(a_stub_out_of_reach_is_refused)
{
    struct stub far; /* the stack is terabytes from the program */
    struct site_plan plan = plan_for(&samples[USUAL_WRAPPER]);
    ck_assert(!site_build_stub(&far, &plan, 0));
}

TEST(an_address_in_a_replay_stands_for_the_same_instruction_or_the_call)
{
    struct site_plan plan = plan_for(&samples[SEVERAL_REPLAYED]);
    uintptr_t code = (uintptr_t)stub.code, replayed = plan.site - plan.replay;
    patch(&plan);
    for (uintptr_t offset = 0; offset < sizeof stub.code; offset++)
        REQUIRE(site_original_pc(&stub, code + offset) ==
                (offset < replayed ? plan.replay + offset : plan.site));
    ck_assert(!site_original_pc(&stub, code - 1) && !site_original_pc(&stub, plan.site));
}

TEST(an_address_in_a_hop_stands_for_the_call)
{
    struct site_plan plan = plan_for(&samples[HOP]);
    patch(&plan);
    ck_assert_uint_eq(site_original_pc(&stub, plan.hole), plan.site);
    ck_assert_uint_eq(site_original_pc(&stub, (uintptr_t)stub.code), plan.site);
}
