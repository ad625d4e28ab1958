/* Each argument of each export meets the wrong values of its kind. An export or argument that is left out fails. */
#define _GNU_SOURCE
#include "support/calls.h"
#include "support/library_file.h"
#include "support/types.h"
#include <ctype.h>
#include <link.h>

typedef enum {
    REQUIRED = 1,  /* a pointer that must not be NULL */
    OPTIONAL = 2,  /* a pointer that may be NULL */
    VERSIONED = 4, /* a pointer to a struct that starts with its size */
    CHOICE = 8,    /* an enumeration */
    ELEMENTS = 16, /* a count or a position */
    BYTES = 32,    /* the size of some memory */
    ROOM = 64,     /* an upper bound, which may be as large as it likes */
} kind;

typedef struct {
    const char *variable, *field;
    void *address;
    size_t size;
    unsigned kinds;
    uint32_t first_invalid; /* of a CHOICE */
} argument;

#define ARGUMENT(variable, kinds) {#variable, NULL, &variable, sizeof variable, kinds, 0}
#define ENUM(variable, last) {#variable, NULL, &variable, sizeof variable, CHOICE, last + 1}
#define DTYPE(variable) ENUM(variable, TYPE_LIMIT - 1)
#define FIELD(variable, field, last) {#variable, #field, &memory.variable.field, 4, CHOICE, last + 1}
#define SIZE(variable, field, kinds) {#variable, #field, &memory.variable.field, sizeof(size_t), kinds, 0}
#define ENTRY(variable, array, kinds) {#variable, #array, memory.array, sizeof *memory.array, kinds, 0}

static const argument ARGUMENTS[] = {
    ARGUMENT(name, REQUIRED), ARGUMENT(path, REQUIRED), ARGUMENT(text, REQUIRED), ARGUMENT(src, REQUIRED),
    ARGUMENT(data, REQUIRED), ARGUMENT(value, REQUIRED), ARGUMENT(bytes, REQUIRED), ARGUMENT(tensor, REQUIRED),
    ARGUMENT(dst, REQUIRED), ARGUMENT(overlapping_src, REQUIRED), ARGUMENT(overlapping_dst, REQUIRED),
    ARGUMENT(value_out, REQUIRED), ARGUMENT(out_text, REQUIRED), ARGUMENT(out_bytes, REQUIRED),
    ARGUMENT(out_byte_count, REQUIRED), ARGUMENT(buffer_out, REQUIRED), ARGUMENT(workspace_out, REQUIRED),
    ARGUMENT(tensor_out, REQUIRED), ARGUMENT(buffer, REQUIRED), ARGUMENT(model, REQUIRED),
    ARGUMENT(buffer_dst, REQUIRED), ARGUMENT(transposed_src, REQUIRED), ARGUMENT(text_buffer, REQUIRED),
    ARGUMENT(text_src, REQUIRED), ARGUMENT(mapped_buffer, REQUIRED), ARGUMENT(workspace, REQUIRED),
    ARGUMENT(unversioned_tensor, REQUIRED), ARGUMENT(unversioned_out, REQUIRED),
    ARGUMENT(optional_dst, OPTIONAL), ARGUMENT(out_length, OPTIONAL),

    ARGUMENT(shape, REQUIRED), ENTRY(shape, shape, ELEMENTS),
    ARGUMENT(element_index, REQUIRED), ENTRY(element_index, index, ELEMENTS),
    ARGUMENT(axes, REQUIRED), ENTRY(axes, axes, ELEMENTS),
    ARGUMENT(indices, REQUIRED), {"indices", "indices", memory.axes, sizeof *memory.axes, ELEMENTS, 0},
    DTYPE(index_type),
    ARGUMENT(strings, REQUIRED), ENTRY(strings, strings, REQUIRED),
    ARGUMENT(lengths, OPTIONAL), ENTRY(lengths, lengths, BYTES),

    ARGUMENT(count, ELEMENTS), ARGUMENT(rank, ELEMENTS), ARGUMENT(offset, ELEMENTS), ARGUMENT(start, ELEMENTS),
    ARGUMENT(axis, ELEMENTS), ARGUMENT(byte_offset, ELEMENTS), ARGUMENT(length, BYTES), ARGUMENT(byte_count, BYTES),
    ARGUMENT(capacity, ROOM),

    DTYPE(type), DTYPE(text_type), DTYPE(src_type), DTYPE(dst_type),
    ENUM(code_system, DTB_CODES_ONNX), ENUM(code, 99), ENUM(which, DTB_LIMIT_EPSILON), ENUM(mode, DTB_MAP_SHARED),

    ARGUMENT(convert_options, OPTIONAL | VERSIONED), FIELD(convert_options, rounding, DTB_ROUND_STOCHASTIC),
    FIELD(convert_options, overflow, DTB_OVERFLOW_SATURATE_FINITE), FIELD(convert_options, nan, DTB_NAN_CANONICAL),
    FIELD(convert_options, src_byte_order, DTB_ORDER_BIG), FIELD(convert_options, dst_byte_order, DTB_ORDER_BIG),
    {"convert_options", "threads", &memory.convert_options.threads, 4, ROOM, 0},
    ARGUMENT(buffer_options, OPTIONAL | VERSIONED), FIELD(buffer_options, allocation, DTB_ALLOC_DIRECT),
    ARGUMENT(wrap_options, OPTIONAL | VERSIONED), FIELD(wrap_options, reserved, 0),
    ARGUMENT(workspace_options, OPTIONAL | VERSIONED), FIELD(workspace_options, when_full, DTB_FULL_GROW),
    FIELD(workspace_options, allocation, DTB_ALLOC_DIRECT),
    ARGUMENT(stats, REQUIRED | VERSIONED), ARGUMENT(loss, REQUIRED | VERSIONED),

    /* A scheme of zeros is invalid, so its struct_size is left to quantize_arguments.c. */
    ARGUMENT(scheme, REQUIRED), FIELD(scheme, code_type, TYPE_LIMIT - 1), FIELD(scheme, scale_type, TYPE_LIMIT - 1),
    FIELD(scheme, scale_rule, 98), ARGUMENT(codes, REQUIRED), ARGUMENT(optional_codes, OPTIONAL),
    ARGUMENT(scales, REQUIRED), ARGUMENT(optional_zero_points, OPTIONAL), ARGUMENT(optional_loss, OPTIONAL | VERSIONED),

    ARGUMENT(row_src, REQUIRED), ARGUMENT(row_dst, REQUIRED), ARGUMENT(row_count, ELEMENTS), ENUM(ggml_type, 99),
    ARGUMENT(blocks, REQUIRED), ARGUMENT(optional_blocks, OPTIONAL),

    ARGUMENT(plan, REQUIRED), ARGUMENT(plan_out, REQUIRED), ARGUMENT(values, REQUIRED), DTYPE(value_type),
    DTYPE(code_type), ARGUMENT(columns, ELEMENTS), ARGUMENT(value_stride, BYTES),
    ARGUMENT(plan_options, OPTIONAL | VERSIONED), FIELD(plan_options, reserved, 0),
    SIZE(plan_options, code_stride, BYTES), ARGUMENT(window, REQUIRED), SIZE(window, row, ELEMENTS),
    SIZE(window, rows, ELEMENTS), SIZE(window, column, ELEMENTS), SIZE(window, columns, ELEMENTS),
};

/* Sets of statuses. */
enum {
    ACCEPTED = 1 << DTB_OK,
    MISSING = 1 << DTB_ERROR_NULL_POINTER,
    INVALID = 1 << DTB_ERROR_INVALID_ARGUMENT,
    UNKNOWN = 1 << DTB_ERROR_UNSUPPORTED,
    TOO_LARGE = 1 << DTB_ERROR_OUT_OF_RANGE | INVALID | 1 << DTB_ERROR_PARSE,
};

static void expect(size_t call, const char *trial, unsigned statuses, const char *word) {
    dtb_status status = checked_call(call, trial);
    /* The function's own name must not pass for the argument's. */
    if (statuses >> status & 1 && (status == DTB_OK || strstr(strchr(dtb_last_error(), ':'), word))) return;
    FAIL("%s, %s: %s, \"%s\"", CALL_TEXTS[call], trial, dtb_status_name(status), status ? dtb_last_error() : "");
}

static void try_value(size_t call, const argument *spoiled, uint64_t wrong, unsigned statuses) {
    const char *last_word = strrchr(spoiled->variable, '_');
    const char *word = spoiled->field ? spoiled->field : last_word ? last_word + 1 : spoiled->variable;
    char trial[96];
    snprintf(trial, sizeof trial, "with %s (%s) as %#llx", spoiled->variable, word, (unsigned long long)wrong);
    uint32_t narrow = (uint32_t)wrong;
    set_up();
    memcpy(spoiled->address, spoiled->size == sizeof narrow ? (void *)&narrow : (void *)&wrong, spoiled->size);
    expect(call, trial, statuses, word);
    tear_down();
}

/* The struct claims `size` bytes. Those from `junk_start` on are not zero, and must stay as they are. */
static void try_struct(size_t call, const argument *spoiled, size_t size, size_t junk_start, unsigned statuses) {
    char trial[96], junk[256];
    _Alignas(uint64_t) char given[sizeof junk] = {0};
    snprintf(trial, sizeof trial, "with %s of %zu bytes and junk from %zu", spoiled->variable, size, junk_start);
    memset(junk, 0xa5, sizeof junk);
    memcpy(given, &size, sizeof size);
    memcpy(given + junk_start, junk, sizeof junk - junk_start);
    set_up();
    *(void **)spoiled->address = given;
    expect(call, trial, statuses, "struct_size");
    CHECK(memcmp(given + junk_start, junk, sizeof junk - junk_start) == 0);
    tear_down();
}

static void try_struct_sizes(size_t call, const argument *spoiled) {
    set_up();
    const size_t size = **(size_t **)spoiled->address, head = sizeof size;
    tear_down();
    /* None of these structs has grown, so no header has a shorter one. */
    for (size_t shorter = head; shorter < size; shorter += 4) try_struct(call, spoiled, shorter, shorter, INVALID);
    try_struct(call, spoiled, size, size, ACCEPTED);
    try_struct(call, spoiled, size + 64, size + 64, ACCEPTED);
    try_struct(call, spoiled, size + 64, size, UNKNOWN);
    try_struct(call, spoiled, size + 64, size + 63, UNKNOWN);
    const size_t absurd[] = {0, head - 1, size + 1, 1 << 20, SIZE_MAX - 7, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(absurd); i++) try_struct(call, spoiled, absurd[i], size, INVALID);
}

static void spoil(size_t call, const argument *spoiled) {
    const unsigned kinds = spoiled->kinds;
    if (kinds & (REQUIRED | OPTIONAL)) try_value(call, spoiled, 0, kinds & REQUIRED ? MISSING : ACCEPTED);
    if (kinds & VERSIONED) try_struct_sizes(call, spoiled);
    if (kinds & CHOICE) {
        /* The last three would be valid if they were cut to fewer bits. */
        const uint32_t wrong[] = {spoiled->first_invalid, UINT32_MAX, 0x101, 0x10001, 0x80000001};
        for (size_t i = 0; i < COUNT_OF(wrong); i++) try_value(call, spoiled, wrong[i], INVALID);
        /* No dtype is 0, but a type of GGUF is. */
        if (strstr(spoiled->variable, "type") && spoiled->address != &ggml_type) try_value(call, spoiled, 0, INVALID);
    }
    if (kinds & (ELEMENTS | BYTES | ROOM)) {
        try_value(call, spoiled, UINT64_MAX, kinds & ROOM ? ACCEPTED : TOO_LARGE);
        try_value(call, spoiled, SIZE_MAX / 2 + 1, kinds & ROOM ? ACCEPTED : TOO_LARGE);
    }
    /* In bytes, this wraps round to one element. */
    if (kinds & ELEMENTS) try_value(call, spoiled, SIZE_MAX / 4 + 2, TOO_LARGE);
}

/* Whether `word` is the function of a call or one of its arguments. */
static bool mentions(const char *call, const char *word) {
    for (size_t found; *call; call += found + strspn(call + found, "(), ")) {
        found = strcspn(call, "(), ");
        if (found == strlen(word) && !strncmp(call, word, found)) return true;
    }
    return false;
}

static void spoil_each_argument(size_t call) {
    const char *call_text = CALL_TEXTS[call];
    set_up();
    expect(call, "as it stands", ACCEPTED, "");
    tear_down();

    size_t left = 0;
    for (const char *at = call_text; (at = strpbrk(at, "( ")); at++) left += !isdigit(at[1]);
    for (const argument *spoiled = ARGUMENTS; spoiled < ARGUMENTS + COUNT_OF(ARGUMENTS); spoiled++) {
        if (!mentions(call_text, spoiled->variable)) continue;
        spoil(call, spoiled);
        left -= !spoiled->field;
    }
    if (left) FAIL("%s has an argument that ARGUMENTS lacks", call_text);
}

/* What the exports that return no status make of a wrong argument. */
#define ANSWERS(X)                                                 \
    X(!strcmp(dtb_status_name(-1), "unknown"))                     \
    X(!strcmp(dtb_status_name(INT32_MIN), "unknown"))              \
    X(!strcmp(dtb_status_name(DTB_ERROR_INTERNAL + 1), "unknown")) \
    X(!strcmp(dtb_dtype_name(no_type), "unknown"))                 \
    X(!strcmp(dtb_dtype_c_name(no_type), "unknown"))               \
    X(dtb_dtype_bits(no_type) == 0)                                \
    X(dtb_dtype_kind(no_type) == DTB_KIND_INVALID)                 \
    X(dtb_buffer_dtype(NULL) == 0)                                 \
    X(dtb_buffer_count(NULL) == 0)                                 \
    X(dtb_buffer_capacity(NULL) == 0)                              \
    X(dtb_buffer_rank(NULL) == 0)                                  \
    X(dtb_buffer_shape(NULL) == NULL)                              \
    X(dtb_buffer_strides(NULL) == NULL)                            \
    X(dtb_buffer_is_contiguous(NULL) == 0)                         \
    X(dtb_buffer_data(NULL) == NULL)                               \
    X(dtb_buffer_data_mut(NULL) == NULL)                           \
    X((dtb_buffer_free(NULL), dtb_workspace_free(NULL), true))     \
    X((dtb_plan_free(NULL), true))                                 \
    X(*dtb_version() && *dtb_cpu_path() && !*dtb_last_error())

static void check_answers(dtb_dtype no_type) {
#define CHECK_ANSWER(answer) CHECK(answer);
    ANSWERS(CHECK_ANSWER)
}

static bool is_covered(const char *function) {
    static const char *const answers[] = {ANSWERS(TEXT_OF)};
    char called[128];
    snprintf(called, sizeof called, "%s(", function);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(CALL_TEXTS); i++) found |= strstr(CALL_TEXTS[i], called) != NULL;
    for (size_t i = 0; i < COUNT_OF(answers); i++) found |= strstr(answers[i], called) != NULL;
    return found;
}

static void check_every_export_is_covered(void) {
    size_t size, exports = 0;
    char *file = read_library_file(&size);
    const ElfW(Ehdr) *header = (void *)file;
    const ElfW(Shdr) *sections = (void *)(file + header->e_shoff), *table = sections;
    while (table->sh_type != SHT_DYNSYM) table++;
    const ElfW(Sym) *symbols = (void *)(file + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        const char *function = file + sections[table->sh_link].sh_offset + symbols[i].st_name;
        /* A sanitizer adds symbols that start with an underscore. */
        if (symbols[i].st_shndx == SHN_UNDEF || !isalpha(*function)) continue;
        if (!is_covered(function)) FAIL("%s is exported, but neither CALLS nor ANSWERS has it", function);
        exports++;
    }
    CHECK(exports > 0);
    free(file);
}

int main(void) {
    check_every_export_is_covered();
    const dtb_dtype no_types[] = {0, TYPE_LIMIT, 0x101, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(no_types); i++) check_answers(no_types[i]);
    for (size_t call = 0; call < COUNT_OF(CALL_TEXTS); call++) spoil_each_argument(call);
}
