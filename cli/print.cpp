#include "print.h"

#include <algorithm>
#include <cstdio>

#include "printable.h"

namespace offramp::cli {
namespace {

size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
  // One very long name is left to stick out, rather than push every row's later columns away.
  constexpr size_t kWidestColumn = 60;
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::clamp(width_of(printable(row[column])), widths[column], kWidestColumn);
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - std::min(widths[column], width_of(cell)), ' ');
      if (widths[column] > 0) line += (alignment[column] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    print(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
  }
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void complain(std::string_view message) { std::fputs(("offramp: " + printable_lines(message) + "\n").c_str(), stderr); }

}  // namespace offramp::cli
