// Runs the examples of docs/clients.md. Usage: app SERVER < PHOTO

#include <iostream>
#include <iterator>

#include "clients/cpp/client.h"

void PrintObjects(const spotter::Client& client, std::string jpeg);
void Watch(const spotter::Client& client, std::function<bool(spotter::v1::RawImage&)> capture);

int main(int /*argc*/, char** argv) {
  const spotter::Client client({.server = argv[1]});
  PrintObjects(client, {std::istreambuf_iterator(std::cin), {}});
  Watch(client, [frames = 0](spotter::v1::RawImage& image) mutable {
    image.set_format(spotter::v1::PIXEL_FORMAT_GRAY);
    image.set_width(4);
    image.set_height(1);
    image.set_data("grey");
    return ++frames <= 3;
  });
}
