/* Converts a file of raw float32 values, or generated ones, and prints samples and the speed. */
#define _POSIX_C_SOURCE 200809L
#include <dtypebuf.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

static void check(dtb_status status) {
    if (status != DTB_OK) errx(1, "%s", dtb_last_error());
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) err(1, "cannot hold %zu values", count);
    return memory;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static float *generate(size_t *count) {
    static const float first[] = {1.0f, 3.14159265f, -0.1f, 1.00390625f, 70000.0f, 1e-7f};
    *count = 16 << 20;
    float *values = allocate(*count, sizeof *values);
    for (size_t i = 0; i < *count; i++) values[i] = i < sizeof first / sizeof *first ? first[i] : (float)i / 1024;
    return values;
}

static float *load(const char *path, size_t *count) {
    struct stat about;
    if (stat(path, &about)) err(1, "%s", path);
    if (!S_ISREG(about.st_mode)) errx(1, "%s is not a regular file", path);
    if (about.st_size % 4) errx(1, "%s is not raw float32: it has %lld bytes", path, (long long)about.st_size);
    *count = (size_t)about.st_size / 4;
    float *values = allocate(*count, sizeof *values);
    FILE *file = fopen(path, "rb");
    if (!file) err(1, "%s", path);
    if (fread(values, sizeof *values, *count, file) != *count) errx(1, "%s could not be read to its end", path);
    fclose(file);
    return values;
}

static void save(const char *path, const uint16_t *codes, size_t count) {
    FILE *file = fopen(path, "wbx");
    if (!file) err(1, "%s", path);
    if (fwrite(codes, sizeof *codes, count, file) == count && fclose(file) == 0) return;
    warn("%s", path);
    remove(path);
    exit(1);
}

int main(int argc, char **argv) {
    dtb_dtype type = DTB_BF16;
    if (argc > 4 || (argc > 1 && dtb_dtype_from_name(argv[1], &type)) || (type != DTB_BF16 && type != DTB_F16))
        errx(2, "usage: demo [bf16|f16 [RAW_FLOAT32_FILE [NEW_OUTPUT_FILE]]]");
    dtb_status (*narrow)(const float *, size_t, void *) = type == DTB_F16 ? convert_f32_to_f16 : convert_f32_to_bf16;
    dtb_status (*widen)(const void *, size_t, float *) = type == DTB_F16 ? convert_f16_to_f32 : convert_bf16_to_f32;

    size_t count;
    float *values = argc > 2 ? load(argv[2], &count) : generate(&count);
    uint16_t *codes = allocate(count, sizeof *codes);
    check(narrow(values, count, codes)); /* Not timed: the first pass waits for the kernel to supply the pages. */
    double start = seconds();
    check(narrow(values, count, codes));
    double elapsed = seconds() - start;
    if (argc > 3) save(argv[3], codes, count);

    printf("%16s %6s %16s\n", "float32", "bits", dtb_dtype_name(type));
    for (size_t i = 0; i < count && i < 6; i++) {
        float rounded;
        check(widen(&codes[i], 1, &rounded));
        printf("%16.9g   %04x %16.9g\n", values[i], codes[i], rounded);
    }
    printf("\n%zu values in %.2f ms on the %s path: %.1f GB/s read and written\n", count, elapsed * 1e3, dtb_cpu_path(),
           count ? (double)count * (sizeof *values + sizeof *codes) / elapsed / 1e9 : 0.0);
    free(codes);
    free(values);
    return 0;
}
