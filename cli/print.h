#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace offramp::cli {

using Row = std::vector<std::string>;

/// Prints `rows` in columns, made printable. `alignment` has an 'l' or an 'r' for each column.
void print_table(std::string_view alignment, const std::vector<Row>& rows);

/// Errors are left for the end of the command to find.
void print(std::string_view text);

/// A line on standard error.
void complain(std::string_view message);

}  // namespace offramp::cli
