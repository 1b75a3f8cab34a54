// Reads the labels of a COCO annotation file.

#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "cli/import/label_file.h"
#include "common/text.h"

namespace pga::cli {
namespace {

// IDs are numbers in the COCO dataset, and strings in the output of some tools.
std::string format_coco_id(const nlohmann::json& id) {
  return id.is_string() ? id.get<std::string>() : id.dump();
}

struct CocoFile {
  std::map<std::string, std::string> file_names;              // By image ID.
  std::map<std::string, std::string> category_names;          // By category ID.
  std::set<std::pair<std::string, std::string>> annotations;  // (image ID, category ID)

  void add_item(const std::string& section, const nlohmann::json& item) {
    const auto add_name = [&](auto& names, const char* member) {
      const std::string name = item.at(member);
      const std::string id = format_coco_id(item.at("id"));
      if (names.emplace(id, name).first->second == name) return;
      throw_label_error("two " + section + " have the ID " + id, "Give each a unique ID.");
    };
    const auto add_annotation = [&](const nlohmann::json& object) {
      annotations.emplace(format_coco_id(item.at("image_id")),
                          format_coco_id(object.at("category_id")));
    };
    if (section == "images") add_name(file_names, "file_name");
    if (section == "categories") add_name(category_names, "name");
    if (section != "annotations") return;
    if (!item.contains("segments_info")) return add_annotation(item);
    for (const auto& segment : item.at("segments_info")) add_annotation(segment);
  }
};

CocoFile read_coco_sections(std::string_view text) {
  using Event = nlohmann::json::parse_event_t;
  constexpr const char* kFormatHint =
      R"(COCO JSON is an object with "images" (id, file_name), "categories" (id, name) and )"
      R"("annotations" (image_id, category_id).)";
  CocoFile coco;
  std::string section;
  // Each item is discarded once it is read, since segmentation polygons would take gigabytes.
  const auto on_event = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth == 1 && event == Event::key) section = parsed;
    if (depth != 2 || event != Event::object_end) return true;
    coco.add_item(section, parsed);
    return false;
  };
  try {
    const auto root = nlohmann::json::parse(text, on_event);
    for (const std::string name : {"images", "categories", "annotations"}) {
      if (root.contains(name) && root.at(name).is_array()) continue;
      throw_label_error("it has no list of " + name, kFormatHint);
    }
  } catch (const nlohmann::json::exception& error) {
    const std::string message = error.what();  // Its first word is the exception's ID.
    throw_label_error(
        (section.empty() ? "" : "in " + section + ":") + message.substr(message.find(' ')),
        kFormatHint);
  }
  return coco;
}

}  // namespace

std::vector<LabelEntry> parse_coco(std::string_view text) {
  const CocoFile coco = read_coco_sections(text);
  std::map<std::string, LabelEntry> entries;  // By image ID.
  for (const auto& [id, name] : coco.file_names) entries[id] = {name, "image " + id};
  for (const auto& [image_id, category_id] : coco.annotations) {
    if (!entries.contains(image_id) || !coco.category_names.contains(category_id)) {
      throw_label_error(
          format_text("image {} or its category {} is not listed", image_id, category_id),
          "List it, or remove the annotation.");
    }
    entries[image_id].labels.push_back({coco.category_names.at(category_id), 1});
  }
  return entries | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
}

}  // namespace pga::cli
