#include "ipc/msgpack_reader.h"

#include <nlohmann/json.hpp>

#include "ipc/messages.h"

namespace pga::ipc {
namespace {

using nlohmann::json;

constexpr size_t kMaxDepth = 16;

class DepthLimitedBuilder : public json::json_sax_t {
 public:
  explicit DepthLimitedBuilder(json& root) : root_(root) {}

  bool null() override { return add_value(nullptr); }
  bool boolean(bool value) override { return add_value(value); }
  bool number_integer(number_integer_t value) override { return add_value(value); }
  bool number_unsigned(number_unsigned_t value) override { return add_value(value); }
  // The value may be cast to an integer field, which is undefined outside that type's range.
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    return value > -1 && value < INT32_MAX && add_value(value);
  }
  bool string(string_t& value) override { return add_value(std::move(value)); }
  bool binary(binary_t& value) override { return add_value(std::move(value)); }
  bool start_object(size_t /*count*/) override { return open_container(json::object()); }
  bool start_array(size_t /*count*/) override { return open_container(json::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_containers_.pop_back();
    return true;
  }
  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }
  bool parse_error(size_t, const std::string&, const json::exception&) override { return false; }

 private:
  json& get_next_slot() {
    if (open_containers_.empty()) return root_;
    return open_containers_.back()->is_array() ? open_containers_.back()->emplace_back()
                                               : (*open_containers_.back())[key_];
  }

  bool add_value(json value) {
    get_next_slot() = std::move(value);
    return true;
  }

  bool open_container(json container) {
    open_containers_.push_back(&(get_next_slot() = std::move(container)));
    return open_containers_.size() <= kMaxDepth;
  }

  json& root_;
  std::vector<json*> open_containers_;
  std::string key_;
};

}  // namespace

json parse_msgpack(std::string_view bytes) {
  json root;
  DepthLimitedBuilder builder(root);
  if (!json::sax_parse(bytes, &builder, json::input_format_t::msgpack)) {
    throw_malformed_message("invalid MessagePack");
  }
  return root;
}

}  // namespace pga::ipc
