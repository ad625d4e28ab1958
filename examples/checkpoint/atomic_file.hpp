// A file that appears whole or not at all: it is written under another name, then renamed.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <system_error>

class AtomicFile {
public:
    explicit AtomicFile(const std::filesystem::path &path)
        : path_(path), draft_(path.parent_path() / (".partial-" + std::to_string(std::random_device{}()))) {
        // Renaming would replace a link or a device, where the user meant to write through it.
        auto status = std::filesystem::symlink_status(path);
        if (exists(status) && !is_regular_file(status))
            throw std::runtime_error(path.string() + " exists and is not a regular file");
        if (exists(status)) check(access(path.c_str(), W_OK) == 0);
        unfinished = draft_.c_str();
        for (int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGABRT})
            if (std::signal(signal, abandon) == SIG_IGN) std::signal(signal, SIG_IGN);
        std::signal(SIGXFSZ, SIG_IGN);
        file_.reset(std::fopen(draft_.c_str(), "wbx"));
        if (!file_) unfinished = nullptr;
        check(file_ != nullptr);
        // A private file stays private. This fails only where the file system has no permissions.
        if (exists(status)) fchmod(fileno(file_.get()), static_cast<mode_t>(status.permissions()));
    }

    ~AtomicFile() { remove_draft(); }

    void write(const void *bytes, size_t count) { check(std::fwrite(bytes, 1, count, file_.get()) == count); }

    void commit() {
        check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
        check(std::rename(draft_.c_str(), path_.c_str()) == 0);
        unfinished = nullptr;
    }

    // For a program that must end without unwinding.
    static void remove_draft() {
        if (const char *draft = unfinished.exchange(nullptr)) unlink(draft);
    }

private:
    struct Close {
        void operator()(std::FILE *file) const { std::fclose(file); }
    };

    static void abandon(int signal) {
        remove_draft();
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    }

    void check(bool succeeded) const {
        if (int cause = errno; !succeeded)
            throw std::system_error(cause, std::generic_category(), "cannot write " + path_.string());
    }

    static inline std::atomic<const char *> unfinished;  // For the signal handler, so one file at a time.
    std::filesystem::path path_, draft_;
    std::unique_ptr<std::FILE, Close> file_;
};
