#pragma once

#include <gtest/gtest.h>

#include "common/error.h"

namespace pga {

// Whether `action` throws an Error with this SQLSTATE, whose message contains `words`.
template <typename Action>
testing::AssertionResult fails_with(const Action& action, std::string_view expected_sqlstate,
                                    std::string_view expected_text = {}) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    if (error.sqlstate() == expected_sqlstate &&
        std::string_view(error.what()).contains(expected_text)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << error.sqlstate() << ": " << error.what();
  }
  return testing::AssertionFailure() << "no error";
}

}  // namespace pga
