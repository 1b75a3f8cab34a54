#include "cli/output.h"

#include <algorithm>
#include <iostream>
#include <ranges>

#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

using Cells = std::vector<std::string>;

// All `lines` have the same number of cells.
void print_aligned_lines(const std::vector<Cells>& lines) {
  constexpr size_t kColumnGap = 2;
  std::vector<size_t> widths;
  for (const Cells& cells : lines) {
    widths.resize(cells.size());
    for (auto [width, cell] : std::views::zip(widths, cells)) {
      width = std::max(width, get_display_width(cell));
    }
  }
  for (const Cells& cells : lines) {
    std::string line;
    for (const auto [width, cell] : std::views::zip(widths, cells)) {
      line.append(cell).append(width - get_display_width(cell) + kColumnGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    std::cout << line << '\n';
  }
}

}  // namespace

std::string serialize_json(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void print_json(const Json& value) {
  std::cout << serialize_json(value) << '\n';
}

std::string format_value(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_string()) return escape_for_terminal(value.get_ref<const std::string&>());
  if (value.is_number_float()) return format_text("{:.3f}", value.get<double>());
  if (value.is_array()) return join_text(value, ", ", format_value);
  if (!value.is_object()) return value.dump();
  return join_text(value.items(), ", ", [](const auto& item) {
    return escape_for_terminal(item.key()) + " " + format_value(item.value());
  });
}

void print_table(const Json& rows) {
  if (rows.empty()) return;
  std::vector<Cells> lines(rows.size() + 1);
  for (const auto& column : rows.front().items()) {
    const std::string& name = column.key();
    const auto is_null = [&](const Json& row) { return row.at(name).is_null(); };
    if (std::ranges::all_of(rows, is_null)) continue;
    lines[0].push_back(escape_for_terminal(name));
    for (size_t i = 0; i < rows.size(); ++i) lines[i + 1].push_back(format_value(rows[i].at(name)));
  }
  print_aligned_lines(lines);
}

void print_fields(const Json& object) {
  std::vector<Cells> lines;
  for (const auto& field : object.items()) {
    if (field.value().is_null()) continue;
    lines.push_back({escape_for_terminal(field.key()), format_value(field.value())});
  }
  print_aligned_lines(lines);
}

void FileErrorLog::add(std::string_view path, std::string_view cause) {
  entries_.push_back({{"path", escape_invalid_utf8(path)}, {"cause", cause}});
  clear_progress_line();
  std::cerr << escape_for_terminal(path) + ": " + escape_for_terminal(cause) + '\n';
}

// Omits the hint, which addresses callers that pass images in SQL.
void FileErrorLog::add(std::string_view path, const Error& error) {
  add(path, error.what() + (error.detail().empty() ? "" : ". " + error.detail()));
}

}  // namespace pga::cli
