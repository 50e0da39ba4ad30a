#include "common/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

static const double SECONDS_BETWEEN_LINES = 0.2, SHORT_RUN_SECONDS = 0.5;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

typedef struct time_left {
    char text[48];
} time_left;

static time_left format_time_left(double left)
{
    time_left result;
    bool is_long = left > 100;
    snprintf(result.text, sizeof result.text, ", about %.0f %s left",
             ceil(is_long ? left / 60 : left), is_long ? "min" : "s");
    return result;
}

void cli_show_task(void *context, const char *task, double share)
{
    static const char *last_task;
    static double last_share, start, due;
    (void)context;
    double now = seconds();
    if (!last_task || strcmp(task, last_task) != 0 || share < last_share)
        start = due = now;
    last_task = task;
    last_share = share;
    if (now < due)
        return;
    due = now + SECONDS_BETWEEN_LINES;
    bool can_foresee = share > 0.02 && share < 1;
    cli_status_line("%s, %.0f%%%s", task, 100 * share,
                    can_foresee ? format_time_left((now - start) * (1 - share) / share).text : "");
}

void cli_show_passes(void *context, uint64_t done, uint64_t expected)
{
    static double start, due;
    (void)context;
    double now = seconds();
    if (done == 1) {
        start = now;
        due = now + SHORT_RUN_SECONDS;
    }
    if (now < due)
        return;
    due = now + SECONDS_BETWEEN_LINES;
    double rate = (double)(done - 1) / (now - start);
    if (expected > done)
        cli_status_line("%" PRIu64 " of %" PRIu64 " passes, %.1f a second%s", done, expected, rate,
                        format_time_left((double)(expected - done) / rate).text);
    else
        cli_status_line("%" PRIu64 " passes, %.1f a second", done, rate);
}
