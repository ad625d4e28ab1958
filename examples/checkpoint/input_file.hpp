// A file that is opened once, so that renaming another over it changes nothing. It is read and not mapped, so that
// cutting it short is an error and not a crash.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <system_error>

class InputFile {
public:
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    explicit InputFile(const std::string &path) : path_(path), descriptor_{open(path.c_str(), O_RDONLY | O_NONBLOCK)} {
        if (descriptor_.number < 0 || fstat(descriptor_.number, &status_) != 0) fail(errno);
        if (!S_ISREG(status_.st_mode)) fail(S_ISDIR(status_.st_mode) ? EISDIR : ENOTSUP);
    }
    InputFile(const InputFile &) = delete;

    const std::string &path() const { return path_; }
    uint64_t size() const { return status_.st_size; }

    bool is_at(const std::string &path) const {
        struct stat other;
        return stat(path.c_str(), &other) == 0 && other.st_dev == status_.st_dev && other.st_ino == status_.st_ino;
    }

    void read(uint64_t position, char *bytes, size_t count) const {
        for (size_t done = 0; done < count;) {
            ssize_t got = pread(descriptor_.number, bytes + done, count - done, position + done);
            if (got < 0) fail(errno);
            if (got == 0) throw std::runtime_error(path_ + " was cut short while it was read");
            done += got;
        }
    }

private:
    struct Descriptor {
        int number;
        ~Descriptor() { close(number); }
    };

    [[noreturn]] void fail(int cause) const {
        throw std::system_error(cause, std::generic_category(), path_ + ": cannot read it as a file");
    }

    const std::string path_;
    const Descriptor descriptor_;
    struct stat status_;
};
