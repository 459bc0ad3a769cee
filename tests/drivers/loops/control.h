// How a test steers a driver and sees what was done to it. tests/python/drivers.py is the other side.
//
// A setting KEY comes from test_driver_set, or else from the environment variable TEST_DRIVER_KEY. Every driver has:
//   fail     "7" fails the seventh call that can fail, "NAME" every call of that function, and "NAME:2" its second.
//            With "+" after a number, all later ones fail too.
//   report   a file that receives the report when the process ends.
//   crash    a pattern for fnmatch. The driver crashes at each call or note that matches, at "dlopen" as it is loaded,
//            and at "free KIND" as a Live is destroyed.
//   crash_at only at the match with this number, counting from 1 in each process.
//   crash_by abort (the default), exit (with status 3), quit (with status 0), kill or hang. `fork` aborts and leaves a
//            process that holds its descriptors, `scribble` writes to its sockets, and `print` only prints.
//   crashes  a file that gets a line with the process's id for each crash, and for each process that `fork` leaves.
#pragma once

#include <string>

#define TEST_DRIVER_EXPORT extern "C" __attribute__((visibility("default")))

namespace control {

std::string setting(const std::string& key, const std::string& otherwise = "");

// Counts a call that can fail, and says whether it must. Each such function begins with `fails(__func__)`.
bool fails(const std::string& function);

// Counts a call that cannot fail, or any other event that a test may ask about.
void note(const std::string& event);

// Records why a call was refused, or a misuse that the interface has no means to report.
void complain(const std::string& message);

// The base of each object that a client must free. As the first base of a class without virtual functions it has the
// object's address.
class Live {
 public:
  explicit Live(const char* kind);
  Live(const Live&) = delete;
  Live& operator=(const Live&) = delete;
  ~Live();
};

// Whether `object` is a Live of that kind, rather than null, freed or something else.
bool is_live(const void* object, const std::string& kind);

}  // namespace control

// Forgets the settings, counts and complaints. Live objects stay live.
TEST_DRIVER_EXPORT void test_driver_reset();

// Setting "fail" restarts the numbering of calls.
TEST_DRIVER_EXPORT void test_driver_set(const char* key, const char* value);

// Lines of tab-separated fields: "call NAME" for each that can fail, in order; "failed NAME"; "note EVENT";
// "complaint MESSAGE"; and "live KIND" for each object. Valid until the next report.
TEST_DRIVER_EXPORT const char* test_driver_report();
