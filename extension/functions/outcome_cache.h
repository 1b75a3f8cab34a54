#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "extension/pg/postgres_api.h"
#include "ipc/messages.h"

extern "C" {
#include <access/xact.h>
}

namespace pga::pg {

// Caches the last outcome of a SQL function, because a plan may repeat a call for one row: in WHERE
// and again in SELECT. The entry expires quickly, since later the backbone's weights may have
// changed, or a TOAST pointer may refer to another value.
class OutcomeCache {
 public:
  // `input_key` identifies the input that `compute` sends with `operation`.
  const ipc::Outcome& get_or_compute(const ipc::Operation& operation, std::string input_key,
                                     const std::function<ipc::Outcome()>& compute) {
    constexpr auto kLifetime = std::chrono::seconds(1);
    if (input_key != input_key_ || operation != operation_ ||
        statement_start_ != GetCurrentStatementStartTimestamp() ||
        std::chrono::steady_clock::now() > expiry_) {
      outcome_ = compute();
      input_key_ = std::move(input_key);
      operation_ = operation;
      statement_start_ = GetCurrentStatementStartTimestamp();
      expiry_ = std::chrono::steady_clock::now() + kLifetime;
    }
    return outcome_;
  }

 private:
  std::string input_key_;
  ipc::Operation operation_;
  TimestampTz statement_start_ = 0;
  std::chrono::steady_clock::time_point expiry_;
  ipc::Outcome outcome_;
};

}  // namespace pga::pg
