#include "common/files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MAX_RESULTS = 4 };

static const char FAMILIAR_EXTENSIONS[] =
    ".csv .jpeg .jpg .json .npy .npz .onnx .pb .pdf .png .svg .tflite .txt";

bool cli_has_extension(const char *path, const char *extensions)
{
    const char *extension = strrchr(path, '.');
    for (const char *word = extensions; extension && *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (length == strlen(extension) && strncasecmp(word, extension, length) == 0)
            return true;
        word += length;
    }
    return false;
}

bool cli_is_standard_output(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

typedef struct full_name {
    char text[2 * PATH_MAX];
} full_name;

/* One spelling for all the ways to name a file, which need not exist yet. */
static full_name full_name_of(const char *path)
{
    full_name name = {"-"};
    if (cli_is_standard_output(path) || realpath(path, name.text))
        return name;
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    char folder[PATH_MAX], full_folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(base - path), path);
    snprintf(name.text, sizeof name.text, "%s/%s",
             realpath(folder, full_folder) ? full_folder : folder, base);
    return name;
}

typedef struct result {
    const char *option;
    full_name name;
} result;

static result results[MAX_RESULTS];
static int result_count;

/* Only the main result may take the place of an input. */
static bool is_side_result(const char *option)
{
    return strcmp(option, "-o") != 0;
}

static void refuse_as_side_result(const char *path)
{
    full_name name = full_name_of(path);
    for (int i = 0; i < result_count; i++) {
        if (is_side_result(results[i].option) && strcmp(name.text, "-") != 0 &&
            strcmp(results[i].name.text, name.text) == 0)
            cli_usage_error("%s needs a file of its own: %s is an input", results[i].option, path);
    }
}

void cli_will_read(const char *path)
{
    static bool is_taken;
    if (path)
        refuse_as_side_result(path);
    if (!path || strcmp(path, "-") != 0)
        return;
    if (is_taken)
        cli_usage_error("standard input can be read only once: name a file");
    is_taken = true;
}

/* Models, weights, photos and arrays have zero bytes, which no text result has. */
static bool is_binary_file(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file)
        return false;
    char start[8192];
    size_t count = fread(start, 1, sizeof start, file);
    fclose(file);
    return memchr(start, 0, count) != NULL;
}

void cli_will_write(const char *option, const char *path, const char *format)
{
    if (!path || strcmp(path, "/dev/null") == 0 || strcmp(path, "/dev/stderr") == 0)
        return;
    full_name name = full_name_of(path);
    for (int i = 0; i < result_count; i++) {
        if (strcmp(results[i].name.text, name.text) == 0)
            cli_usage_error("%s needs a file of its own: another result goes to %s", option,
                            cli_is_standard_output(path) ? "standard output" : path);
    }
    bool is_text = !format || strcmp(format, ".svg") == 0;
    if (is_text && is_side_result(option) && !cli_is_standard_output(path) && is_binary_file(path))
        cli_usage_error("%s would replace %s with text: give it a file of its own", option, path);
    if (result_count < MAX_RESULTS)
        results[result_count++] = (result){option, name};
    if (format && cli_has_extension(path, FAMILIAR_EXTENSIONS) && !cli_has_extension(path, format))
        cli_note("%s: %s writes the %s format, whatever the name", path, option, format);
}

void cli_will_write_result(const char *format)
{
    const char *path = cli_output_path();
    cli_will_write("-o", path ? path : "-", format);
}
