#include "offload/isolation/channel.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/error.h"
#include "base/memory.h"
#include "base/sizes.h"

namespace offramp::offload::isolation {
namespace {

struct RawPacket {
  uint64_t kind;
  uint64_t offset;
  char text[PATH_MAX];
};

constexpr size_t kHeaderSize = offsetof(RawPacket, text);
constexpr size_t kWordSize = sizeof(uint64_t);
/// The memory grows by multiples of this.
constexpr size_t kStep = size_t{1} << 20;

constexpr char kDamagedMemory[] = "the shared memory is damaged";

size_t alignment_for(size_t size) { return size < kAlignment ? kWordSize : kAlignment; }

}  // namespace

void send_packet(int socket, const Packet& packet) {
  RawPacket raw;
  raw.kind = packet.kind;
  raw.offset = packet.offset;
  send(socket, &raw, kHeaderSize + packet.text.copy(raw.text, sizeof raw.text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::optional<Packet> receive_packet(int socket) {
  RawPacket raw;
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, &raw, sizeof raw, 0));
  if (size <= 0) return std::nullopt;
  if (size < kHeaderSize || raw.kind > Packet::nonsense) return Packet{Packet::nonsense};
  return Packet{static_cast<Packet::Kind>(raw.kind), raw.offset, std::string(raw.text, size - kHeaderSize)};
}

SharedMemory::~SharedMemory() {
  if (data_) munmap(data_, size_);
}

bool SharedMemory::reaches(size_t size) const {
  struct stat status {};
  return size <= size_ || (fstat(descriptor_, &status) == 0 && size <= static_cast<size_t>(status.st_size));
}

void SharedMemory::reserve(size_t size) {
  if (size <= size_) return;
  void* mapped = MAP_FAILED;
  errno = ENOMEM;
  if (size < SIZE_MAX / 4) {
    size = round_up(std::max(size, size_ * 2), kStep);
    if (reaches(size) || ftruncate(descriptor_, size) == 0) {
      mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    }
  }
  if (mapped == MAP_FAILED)
    fail(ErrorCode::limit, "cannot share {} bytes with a driver: {}", size, std::strerror(errno));
  if (data_) munmap(data_, size_);
  data_ = static_cast<char*>(mapped);
  size_ = size;
}

void SharedMemory::trim() {
  if (size_ > kStep) madvise(data_ + kStep, size_ - kStep, MADV_REMOVE);
}

void Writer::word(uint64_t value) {
  offset_ = round_up(offset_, kWordSize) + kWordSize;
  memory_.reserve(offset_);
  std::memcpy(memory_.data() + offset_ - kWordSize, &value, kWordSize);
}

size_t Writer::room(size_t size) {
  word(size);
  offset_ = round_up(offset_, alignment_for(size)) + size;
  memory_.reserve(offset_);
  return offset_ - size;
}

void Writer::bytes(const void* data, size_t size) {
  const size_t start = room(size);
  if (size > 0) std::memcpy(memory_.data() + start, data, size);
}

Reader::Reader(SharedMemory& memory, size_t begin, size_t end) : memory_(memory), offset_(begin), end_(end) {
  if (!memory.reaches(end)) fail(ErrorCode::device, kDamagedMemory);
  memory.reserve(end);
}

char* Reader::take(size_t size, size_t alignment) {
  const size_t start = round_up(offset_, alignment);
  if (start > end_ || size > end_ - start) fail(ErrorCode::device, kDamagedMemory);
  offset_ = start + size;
  return memory_.data() + start;
}

uint64_t Reader::word() {
  // Volatile, so that the value which is checked is the one which is used, even while the other side writes.
  return *reinterpret_cast<const volatile uint64_t*>(take(kWordSize, kWordSize));
}

std::span<char> Reader::bytes() {
  const size_t size = word();
  return {take(size, alignment_for(size)), size};
}

std::string Reader::text() {
  const std::span<char> run = bytes();
  return {run.data(), run.size()};
}

}  // namespace offramp::offload::isolation
