#include <gmock/gmock.h>

#include "server/core/address.h"
#include "tests/support/status.h"

namespace spotter::server {
namespace {

using test::Must;
using test::Refused;

TEST(Address, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(ToString(Must(ResolveAddress("0.0.0.0:50051"))), "0.0.0.0:50051");
  EXPECT_EQ(ToString(Must(ResolveAddress("[::1]:0"))), "[::1]:0");
  EXPECT_EQ(ToString(Must(ResolveAddress("localhost:65535"))), "127.0.0.1:65535");
  for (const char* text : {"", "50051", ":50051", "localhost", "localhost:", "localhost:65536",
                           "localhost:-1", "localhost:http", "::1:80", "[]:80"}) {
    EXPECT_TRUE(Refused(ResolveAddress(text), "is not HOST:PORT")) << text;
  }
}

}  // namespace
}  // namespace spotter::server
