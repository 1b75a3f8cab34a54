#include "cli/import/previewer.h"

namespace pga::cli {

Previewer::Previewer(int max_side, Callback on_preview, FileErrorLog& errors)
    : on_preview_(std::move(on_preview)),
      errors_(errors),
      stream_(ipc::EngineClient([this] { return engine_.connect(); }), ipc::MakePreview{max_side},
              ipc::Priority::kInteractive) {}

void Previewer::add_image(std::string path, std::string_view image) {
  while (!stream_.has_capacity(image.size())) deliver_oldest();
  stream_.push(image);
  paths_.push_back(std::move(path));
}

void Previewer::finish() {
  stream_.flush();
  while (!paths_.empty()) deliver_oldest();
}

void Previewer::deliver_oldest() {
  if (ipc::Outcome outcome = stream_.pop()) {
    on_preview_(std::move(paths_.front()), std::move(outcome->preview));
  } else {
    errors_.add(paths_.front(), outcome.error().to_error());
  }
  paths_.pop_front();
}

}  // namespace pga::cli
