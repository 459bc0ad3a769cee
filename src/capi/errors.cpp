#include "capi/errors.h"

#include <filesystem>
#include <new>
#include <system_error>

#include "capi/storage.h"

namespace offramp::capi {
namespace {

/// For when not even an error can be allocated.
offramp_error out_of_memory{OFFRAMP_ERROR_LIMIT, "out of memory"};

static_assert(static_cast<int>(ErrorCode::invalid_model) + 1 == OFFRAMP_ERROR_INVALID_MODEL &&
              static_cast<int>(ErrorCode::io) + 1 == OFFRAMP_ERROR_IO);

offramp_error* new_error(ErrorCode code, const char* message) {
  return hand_out<offramp_error>(std::string(message), [&](const std::string& text, Storage&) {
    return offramp_error{static_cast<int32_t>(code) + 1, text.c_str()};
  });
}

offramp_error* translate_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return new_error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::length_error&) {
    return &out_of_memory;
  } catch (const std::filesystem::filesystem_error& error) {
    return new_error(ErrorCode::io, error.what());
  } catch (const std::system_error& error) {
    return new_error(ErrorCode::limit, error.what());
  } catch (const std::exception& error) {
    return new_error(ErrorCode::unsupported, error.what());
  } catch (...) {
    return new_error(ErrorCode::unsupported, "a driver or a callback threw an exception of an unknown type");
  }
}

}  // namespace

offramp_error* current_error() noexcept {
  try {
    return translate_exception();
  } catch (...) {
    return &out_of_memory;
  }
}

}  // namespace offramp::capi

void offramp_error_free(const offramp_error* error) {
  if (error != &offramp::capi::out_of_memory) offramp::capi::take_back(error);
}
