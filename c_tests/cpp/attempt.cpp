/* dtb::attempt. This is built with exceptions and without, and both builds are linked with throwing.cpp. */
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <dtypebuf.hpp>

#include "../check.h"

using dtb::Buffer;
using dtb::DType;

bool a_bad_slice_throws();

#define CHECK_GIVES(statements, expected, words)                                          \
    if (auto error = dtb::attempt([&] { statements; }); !error)                           \
        FAIL("%s succeeded", #statements);                                                \
    else if (error->status() != (expected) || !strstr(error->what(), words))              \
        FAIL("%s gave %s, \"%s\"", #statements, dtb_status_name(error->status()), error->what())

static void the_first_failure_is_returned_and_nothing_follows_it() {
    const float three[] = {1, 2, 3};
    std::vector<int> two(2);
    Buffer buffer = Buffer::wrap(two, {2}), result;
    CHECK_GIVES(dtb::convert(three, two), DTB_ERROR_INVALID_ARGUMENT, "dst has 2 elements");
    dtb::float16 halves[3] = {};
    CHECK_GIVES(dtb::convert(three, dtb::Span(halves, 2)), DTB_ERROR_INVALID_ARGUMENT, "dst has 2 elements");
    CHECK_EQ(halves[2].bits(), 0);
    CHECK_GIVES(result = buffer.slice(1, 0, 1).to<float>(); buffer.fill(7), DTB_ERROR_OUT_OF_RANGE, "dtb_buffer_slice");
    CHECK_GIVES(result = Buffer::wrap(three, {4}), DTB_ERROR_INVALID_ARGUMENT, "but it needs 4");
    CHECK_GIVES(result = Buffer(DType::int8, {-1}), DTB_ERROR_OUT_OF_RANGE, "is -1");
    CHECK_GIVES(result.get<int>({0}), DTB_ERROR_NULL_POINTER, "holds nothing");
    CHECK_GIVES(buffer.set<int>({2}, 7), DTB_ERROR_OUT_OF_RANGE, "index[0] is 2");
    CHECK_GIVES(for (float &x : buffer.elements_mut<float>()) x = 7, DTB_ERROR_INVALID_ARGUMENT, "T is float32");
    CHECK_GIVES(dtb::check(dtb_workspace_reset(nullptr)), DTB_ERROR_NULL_POINTER, "dtb_workspace_reset");
    CHECK(!result && two == (std::vector{0, 0}));

    CHECK(!dtb::attempt([&] {
        CHECK_GIVES(buffer.flush(), DTB_ERROR_INVALID_ARGUMENT, "dtb_buffer_flush");
        buffer.fill(7);
    }));
    CHECK(two == (std::vector{7, 7}));
}

static void a_failure_outside_one_aborts_with_its_message() {
    int ends[2], status;
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        dup2(ends[1], STDERR_FILENO);
        Buffer(DType::int8, {1}).slice(1, 0, 1);
        _exit(0);
    }
    char printed[500] = "";
    CHECK(close(ends[1]) == 0 && wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    CHECK(read(ends[0], printed, sizeof printed - 1) > 0 && strstr(printed, "dtb_buffer_slice"));
}

int main() {
    the_first_failure_is_returned_and_nothing_follows_it();
    a_failure_outside_one_aborts_with_its_message();
    CHECK(a_bad_slice_throws());
}
