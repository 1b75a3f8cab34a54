#include "cli/import/csv.h"

#include <boost/algorithm/string/replace.hpp>
#include <boost/spirit/home/x3.hpp>

#include "labels/label.h"

namespace pga::cli {

CsvFile parse_csv(std::string_view text, char delimiter, size_t max_rows) {
  namespace x3 = boost::spirit::x3;
  const auto cell_end = x3::lit(delimiter) | x3::eol | x3::eoi;
  const auto opening_quote = *x3::lit(' ') >> '"';
  const auto quoted_char = ~x3::char_('"') | ('"' >> x3::char_('"'));
  const auto quoted_cell =
      opening_quote >> x3::raw[*quoted_char] >> '"' >> *x3::lit(' ') >> &cell_end;
  // Tools that never quote write cells such as: "Big" dog. Only an unclosed quote is an error.
  const auto unclosed_quote = opening_quote >> *(quoted_char - x3::eol) >> !x3::lit('"');
  const auto unquoted_cell = !unclosed_quote >> x3::raw[*(x3::char_ - cell_end)];

  CsvRow row;
  const auto add_cell = [&](auto& context) {
    const auto& cell = x3::_attr(context);
    row.cells.emplace_back(labels::trim_whitespace({cell.begin(), cell.end()}));
  };
  const auto add_quoted_cell = [&](auto& context) {
    add_cell(context);
    boost::algorithm::replace_all(row.cells.back(), "\"\"", "\"");
  };
  const auto record =
      (quoted_cell[add_quoted_cell] | unquoted_cell[add_cell]) % delimiter >> (x3::eol | x3::eoi);

  CsvFile csv;
  int line_number = 1;
  for (auto position = text.begin(); position != text.end() && csv.rows.size() < max_rows;) {
    row = {line_number};
    auto record_start = position;
    if (!x3::parse(position, text.end(), record)) {
      csv.unclosed_quote_line = line_number;
      break;
    }
    x3::parse(record_start, position, *(x3::eol[([&] { ++line_number; })] | x3::char_));
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) csv.rows.push_back(std::move(row));
  }
  return csv;
}

}  // namespace pga::cli
