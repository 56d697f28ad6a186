// grace for C++17: lambdas as hooks, scoped work, and exceptions that fail the hook they leave.
// grace.h documents the rest, which is used as it is.
#ifndef GRACE_HPP
#define GRACE_HPP

#include "grace.h"

#include <chrono>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#ifdef __GLIBCXX__
#include <cxxabi.h>
#endif

namespace grace {

/// A call was refused. `code()` is the GRACE_E_* value.
class Error : public std::runtime_error {
public:
    explicit Error(int code) : std::runtime_error(grace_strerror(code)), code_(code) {}
    int code() const noexcept { return code_; }

private:
    int code_;
};

struct HookOptions {
    /// Gives up on the hook after this long. Zero is no timeout of its own.
    std::chrono::milliseconds timeout{0};
    /// The next hook of the same phase does not wait for this one.
    bool concurrent = false;
};

namespace detail {

struct Stored {
    virtual ~Stored() = default;
};

template <class Body> struct Callable final : Stored {
    Body body;

    explicit Callable(Body from) : body(std::move(from)) {}

    static int run(void *self) {
        try {
            Body &body = static_cast<Callable *>(self)->body;
            using Result = decltype(body());
            static_assert(std::is_void_v<Result> || std::is_same_v<Result, int>,
                          "a hook returns nothing, or an int that is 0 for success");
            if constexpr (std::is_void_v<Result>) return body(), 0;
            else return body();
        } catch (const std::exception &error) {
            return grace_fail(error.what());
#ifdef __GLIBCXX__
        } catch (abi::__forced_unwind &) {
            throw; // pthread_exit: swallowing it would abort
#endif
        } catch (...) {
            return grace_fail("it threw something that is not a std::exception");
        }
    }
};

} // namespace detail

/// A registered hook. Destroying this leaves the hook registered.
class Hook {
public:
    Hook(int64_t id, detail::Stored *stored) noexcept : id_(id), stored_(stored) {}
    Hook(Hook &&other) noexcept : id_(other.id_), stored_(std::exchange(other.stored_, nullptr)) {}
    Hook &operator=(Hook &&other) noexcept {
        id_ = other.id_;
        stored_ = std::exchange(other.stored_, nullptr);
        return *this;
    }

    /// True once the hook is not running and never will; its callable is then destroyed. It waits
    /// for a running hook, and is false where it cannot.
    bool unregister() noexcept {
        if (stored_ && grace_unregister_hook(id_) == 0) delete std::exchange(stored_, nullptr);
        return !stored_;
    }

private:
    int64_t id_;
    detail::Stored *stored_;
};

/// Registers any callable, or throws Error. What it captures by reference must outlive main.
template <class Body>
Hook register_hook(const std::string &name, int32_t phase, Body body, HookOptions options = {}) {
    if (options.timeout.count() < 0) throw Error(GRACE_E_INVALID);
    auto stored = std::make_unique<detail::Callable<Body>>(std::move(body));
    int64_t id = grace_register_hook_ex(name.c_str(), phase, detail::Callable<Body>::run, stored.get(),
                                        static_cast<uint64_t>(options.timeout.count()),
                                        options.concurrent ? GRACE_CONCURRENT : 0);
    if (id < 0) throw Error(static_cast<int>(id));
    return Hook(id, stored.release());
}

/// Work that a stop waits for, until this is destroyed on any thread: `if (grace::Work work{}) ...`.
class [[nodiscard]] Work {
public:
    /// Begins work. It is false, with nothing begun, once STOP has begun.
    Work() noexcept : open_(grace_work_begin()) {}
    /// Begins work that follows from accepted work. It is false from FLUSH on.
    static Work continued() noexcept { return Work(grace_work_continue()); }
    /// Takes over the work that grace_accept began.
    static Work accepted() noexcept { return Work(true); }

    Work(Work &&other) noexcept : open_(std::exchange(other.open_, false)) {}
    Work &operator=(Work other) noexcept { return std::swap(open_, other.open_), *this; }
    ~Work() {
        if (open_) grace_work_end();
    }

    explicit operator bool() const noexcept { return open_; }

private:
    explicit Work(bool open) noexcept : open_(open) {}
    bool open_;
};

} // namespace grace

#endif
