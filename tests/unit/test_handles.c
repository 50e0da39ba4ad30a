/* The library inside another program: on its threads, and under its locale. */
#include <locale.h>
#include <pthread.h>
#include <string.h>

#include "dnn/dnn.h"
#include "unit.h"

#define KEPT TESTDATA "/releases/0.1.0"

enum { JOB_COUNT = 4 };

/* All that the tools do to a model, with every result written to one stream. */
typedef struct job {
    pthread_t thread;
    dnn_error error;
    dnn_output *output;
    char *bytes;
    size_t size;
    bool ok;
} job;

static dnn_inputs *open_samples(job *self)
{
    const char *path = TESTDATA "/fashion/samples";
    return dnn_inputs_open(&path, 1, &self->error);
}

static bool study(job *self, dnn_profile *profile, const dnn_model *model)
{
    dnn_inputs *inputs = open_samples(self);
    dnn_study_options options = {.run = {.threads = 2}};
    bool ok = inputs && dnn_profile_study(profile, model, inputs, &options, &self->error) &&
              dnn_profile_report(profile, model, NULL, self->output, &self->error) &&
              dnn_profile_plot(profile, model, NULL, self->output, &self->error) &&
              dnn_profile_save(profile, self->output, &self->error);
    dnn_inputs_close(inputs);
    return ok;
}

static bool run(job *self, const dnn_model *model, dnn_weight_mode mode)
{
    dnn_plan_options plan = {.weight_mode = mode};
    dnn_run_options options = {.plan = &plan, .threads = 2};
    dnn_inputs *inputs = open_samples(self);
    dnn_runner *runner = inputs ? dnn_runner_create(model, &options, &self->error) : NULL;
    bool ok = runner && dnn_runner_run_inputs(runner, inputs, self->output, &self->error);
    dnn_runner_destroy(runner);
    dnn_inputs_close(inputs);
    return ok;
}

static bool decode(job *self, const dnn_model *model)
{
    const char *path = TESTDATA "/fashion/sample-scores.npy";
    dnn_inputs *scores = dnn_inputs_open(&path, 1, &self->error);
    bool ok = scores && dnn_decode(model, scores, NULL, self->output, &self->error);
    dnn_inputs_close(scores);
    return ok;
}

static bool port(job *self, dnn_model *model, dnn_profile *profile)
{
    dnn_error *error = &self->error;
    return dnn_model_fold(model, false, error) && run(self, model, DNN_WEIGHTS_STREAM) &&
           decode(self, model) && study(self, profile, model) &&
           dnn_model_quantize(model, profile, NULL, NULL, NULL, error) &&
           run(self, model, DNN_WEIGHTS_RESIDENT) && dnn_model_plan(model, NULL, NULL, error) &&
           dnn_plan_plot(model, self->output, error) && dnn_model_write(model, self->output, error);
}

static bool tune(job *self)
{
    const char *paths[] = {KEPT "/input.npy", KEPT "/photo.png", KEPT "/input.npy"};
    dnn_quantize_options options = {.scheme = DNN_SCHEME_AFFINE, .threads = 2};
    dnn_inputs *inputs = dnn_inputs_open(paths, DNN_COUNT(paths), &self->error);
    dnn_model *model = inputs ? dnn_model_open(KEPT "/float.onnx", NULL, &self->error) : NULL;
    bool ok = model && dnn_model_quantize(model, NULL, inputs, &options, NULL, &self->error) &&
              dnn_model_write(model, self->output, &self->error);
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    return ok;
}

static bool read_text_model(job *self)
{
    dnn_model_options options = {.random_weights = true};
    dnn_model *model = dnn_model_open(TESTDATA "/fractions.cfg", &options, &self->error);
    bool ok = model && dnn_model_write(model, self->output, &self->error);
    dnn_model_close(model);
    return ok;
}

static void *do_job(void *context)
{
    job *self = context;
    dnn_error *error = &self->error;
    FILE *stream = open_memstream(&self->bytes, &self->size);
    self->output = dnn_output_wrap(stream, error);
    dnn_profile *profile = dnn_profile_create(error);
    dnn_model *model = dnn_model_open(TESTDATA "/fashion/model.onnx", NULL, error);
    self->ok = self->output && profile && model && port(self, model, profile) && tune(self) &&
               read_text_model(self);
    dnn_model_close(model);
    dnn_profile_destroy(profile);
    dnn_output_abandon(self->output);
    fclose(stream);
    return NULL;
}

static void expect_same_results(job *self, const job *alone)
{
    require(alone->ok, &alone->error);
    require(self->ok, &self->error);
    assert_int_equal(self->size, alone->size);
    assert_true(memcmp(self->bytes, alone->bytes, alone->size) == 0);
    free(self->bytes);
}

/* The threads come first, so that they would also race to set up anything that is set up once. */
static void separate_handles_work_on_separate_threads(void **state)
{
    (void)state;
    job jobs[JOB_COUNT] = {0}, alone = {0};
    for (int i = 0; i < JOB_COUNT; i++)
        assert_int_equal(pthread_create(&jobs[i].thread, NULL, do_job, &jobs[i]), 0);
    for (int i = 0; i < JOB_COUNT; i++)
        pthread_join(jobs[i].thread, NULL);
    do_job(&alone);
    for (int i = 0; i < JOB_COUNT; i++)
        expect_same_results(&jobs[i], &alone);
    free(alone.bytes);
}

/* It has a decimal comma. Few machines have it compiled, so it is made in the current folder. */
static void choose_german_locale(void)
{
    assert_int_equal(system("localedef -i de_DE -f ISO-8859-1 ./de_DE"), 0);
    setenv("LOCPATH", ".", 1);
    assert_non_null(setlocale(LC_ALL, "de_DE"));
    unsetenv("LOCPATH");
}

static void the_callers_locale_changes_nothing_and_is_kept(void **state)
{
    (void)state;
    job plain = {0}, german = {0};
    do_job(&plain);
    choose_german_locale();
    do_job(&german);
    char half[8];
    snprintf(half, sizeof half, "%.1f", 0.5);
    setlocale(LC_ALL, "C");
    assert_string_equal(half, "0,5");
    expect_same_results(&german, &plain);
    free(plain.bytes);
}

static void a_failure_has_a_code_and_names_no_flag(void **state)
{
    (void)state;
    dnn_error error = {0};
    assert_null(dnn_model_open(TESTDATA "/fractions.cfg", NULL, &error));
    assert_int_equal(error.code, DNN_ERROR_WEIGHTS_NOT_FOUND);
    assert_non_null(strstr(error.message, "fractions.cfg: "));
    assert_null(strstr(error.message, " --"));

    assert_null(dnn_model_open(TESTDATA "/absent.onnx", NULL, &error));
    assert_int_equal(error.code, DNN_ERROR_OTHER);

    dnn_model *model = dnn_model_open(TESTDATA "/fashion/model.onnx", NULL, &error);
    require(model, &error);
    dnn_plan_figures figures;
    dnn_plan_options options = {.separate_buffers = true};
    assert_false(dnn_model_plan(model, &options, &figures, &error));
    assert_int_equal(error.code, DNN_ERROR_OPTIONS);
    assert_non_null(strstr(error.message, "`separate_buffers`"));
    dnn_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separate_handles_work_on_separate_threads),
        cmocka_unit_test(the_callers_locale_changes_nothing_and_is_kept),
        cmocka_unit_test(a_failure_has_a_code_and_names_no_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
