#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What the caller and the program of src/child share. A task is written at the start of the shared memory, and its
// outcome after it. A packet on a socket says when each is there.

namespace offramp::offload::isolation {

/// The program's descriptors. Only its keeper has the lifeline, so no driver can write to that or hold it open.
enum ChildDescriptor { kLifeline = 3, kSocket, kMemory, kDescriptorCount };

struct Packet {
  enum Kind : uint64_t {
    task,      ///< It ends at `offset`.
    outcome,   ///< Likewise.
    folder,    ///< Asks for the driver's cache folder, and answers with it.
    library,   ///< Asks leave to load the library in `text`, and gives it.
    started,   ///< This and the rest come by the lifeline.
    exited,    ///< With status 0. Here and below, `text` says how the driver's process has ended.
    crashed,   ///< By its own doing.
    killed,    ///< By a signal that most likely came from outside.
    nonsense,  ///< Stands for what is not a packet.
  };

  Kind kind;
  uint64_t offset = 0;
  std::string text{};
};

/// Never waits. A failure shows when no answer comes.
void send_packet(int socket, const Packet& packet);
/// Waits for one. Nothing once the other side has closed.
std::optional<Packet> receive_packet(int socket);

/// A file in memory that both sides map. It only grows, so that neither can take a page from under the other.
class SharedMemory {
 public:
  explicit SharedMemory(int descriptor) : descriptor_(descriptor) {}
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  char* data() const { return data_; }
  /// Whether either side has reserved that much.
  bool reaches(size_t size) const;
  /// May move the data. Throws `limit`.
  void reserve(size_t size);
  /// Gives back all but the first few pages.
  void trim();

 private:
  const int descriptor_;
  char* data_ = nullptr;
  size_t size_ = 0;
};

/// Writes words of 8 bytes, and runs of bytes after their sizes.
class Writer {
 public:
  Writer(SharedMemory& memory, size_t offset) : memory_(memory), offset_(offset) {}

  size_t offset() const { return offset_; }

  void word(uint64_t value);
  /// Leaves room for a run of bytes, and gives its offset.
  size_t room(size_t size);
  void bytes(const void* data, size_t size);
  void text(std::string_view text) { bytes(text.data(), text.size()); }

  template <class T>
  void array(const T* items, size_t count) {
    bytes(items, items ? count * sizeof(T) : 0);
  }

 private:
  SharedMemory& memory_;
  size_t offset_;
};

/// Reads what a Writer has written. Whatever the memory holds, it stays within its range, or throws `device`.
class Reader {
 public:
  Reader(SharedMemory& memory, size_t begin, size_t end);

  uint64_t word();
  /// In place.
  std::span<char> bytes();
  std::string text();

  template <class T>
  std::vector<T> array() {
    const std::span<char> run = bytes();
    const std::span items(reinterpret_cast<const T*>(run.data()), run.size() / sizeof(T));
    return {items.begin(), items.end()};
  }

 private:
  char* take(size_t size, size_t alignment);

  SharedMemory& memory_;
  size_t offset_;
  const size_t end_;
};

}  // namespace offramp::offload::isolation
