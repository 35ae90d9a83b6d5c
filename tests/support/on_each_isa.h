#pragma once

#include <string>

#include <gtest/gtest.h>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"

namespace spotter::test {

// A fixture whose tests run once per instruction set of this CPU, on three threads.
class OnEachIsa : public testing::TestWithParam<cpu::Isa> {
 protected:
  cpu::Isa isa() const { return GetParam(); }
  cpu::Context& context() { return context_; }

 private:
  cpu::ThreadPool pool_{3};
  cpu::Context context_{&pool_};
};

inline std::string IsaName(const testing::TestParamInfo<cpu::Isa>& info) {
  return std::string(cpu::ToString(info.param));
}

}  // namespace spotter::test

// NOLINTBEGIN(bugprone-macro-parentheses): `Suite` names a class.
#define SPOTTER_ISA_SUITE(Suite)                                                        \
  class Suite : public ::spotter::test::OnEachIsa {};                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::spotter::cpu::SupportedIsas()), \
                           ::spotter::test::IsaName)
// NOLINTEND(bugprone-macro-parentheses)
