#include "nn/io/example_files.h"

#include <png.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>

// It needs <cstdio> first.
#include <jpeglib.h>

namespace tandem::test {

std::string little_endian(uint64_t number, int bytes) {
  std::string digits;
  for (int i = 0; i < bytes; ++i) {
    digits += static_cast<char>(number >> 8 * i);
  }
  return digits;
}

std::string gzip(std::string_view bytes) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream = {};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
               MAX_WBITS + kWithGzipHeader, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zip_file(
    const std::vector<std::pair<std::string, std::string>>& members,
    bool deflated) {
  std::string entries, directory;
  for (const auto& [name, bytes] : members) {
    // A gzip stream is 10 bytes, the deflated data, its CRC and its size.
    const std::string packed = gzip(bytes);
    const std::string data =
        deflated ? packed.substr(10, packed.size() - 18) : bytes;
    std::string fields =
        little_endian(20, 4) + little_endian(deflated ? 8 : 0, 6);
    fields +=
        packed.substr(packed.size() - 8, 4) + little_endian(data.size(), 4);
    fields += little_endian(bytes.size(), 4) + little_endian(name.size(), 4);
    directory.append("PK\1\2\24\3").append(fields).append(10, '\0');
    directory += little_endian(entries.size(), 4) + name;
    entries.append("PK\3\4").append(fields).append(name).append(data);
  }
  const std::string count = little_endian(members.size(), 2);
  return entries + directory + "PK\5\6" + little_endian(0, 4) + count + count +
         little_endian(directory.size(), 4) + little_endian(entries.size(), 6);
}

std::string idx_header(uint8_t type, const std::vector<uint32_t>& sizes) {
  std::string header = {0, 0, static_cast<char>(type),
                        static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) {
      header += static_cast<char>(size >> shift);
    }
  }
  return header;
}

std::string npy_file(int version, const std::string& dict,
                     const std::string& data) {
  return "\x93NUMPY" + little_endian(version, 2) +
         little_endian(dict.size() + 1, version == 1 ? 2 : 4) + dict + '\n' +
         data;
}

std::string safetensors_file(const std::string& json, const std::string& data) {
  return little_endian(json.size(), 8) + json + data;
}

std::string png_file(uint32_t width, const std::vector<std::string>& rows,
                     PngForm form) {
  std::string bytes;
  png_structp png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_set_write_fn(
      png, &bytes,
      [](png_structp self, png_bytep data, size_t size) {
        static_cast<std::string*>(png_get_io_ptr(self))
            ->append(data, data + size);
      },
      [](png_structp) {});
  png_set_IHDR(png, info, width, rows.size(), form.bit_depth, form.color_type,
               form.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0,
               0);
  if (form.color_type == PNG_COLOR_TYPE_PALETTE) {
    std::vector<png_color> palette(size_t{1} << form.bit_depth);
    for (size_t i = 0; i < palette.size(); ++i) {
      palette[i] = {static_cast<png_byte>(i), static_cast<png_byte>(2 * i),
                    static_cast<png_byte>(255 - i)};
    }
    png_set_PLTE(png, info, palette.data(), std::ssize(palette));
    const png_byte clear = 0;
    png_set_tRNS(png, info, &clear, 1, nullptr);
  }
  png_write_info(png, info);
  for (int passes = png_set_interlace_handling(png); passes > 0; --passes) {
    for (const std::string& row : rows) {
      png_write_row(png, reinterpret_cast<png_const_bytep>(row.data()));
    }
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

std::string jpeg_file(uint32_t width, uint32_t height,
                      const std::vector<uint8_t>& color, bool progressive) {
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  uint8_t* buffer = nullptr;
  size_t size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_width = width;
  jpeg.image_height = height;
  jpeg.input_components = std::ssize(color);
  jpeg.in_color_space = color.size() == 1   ? JCS_GRAYSCALE
                        : color.size() == 3 ? JCS_RGB
                                            : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (progressive) {
    jpeg_simple_progression(&jpeg);
  }
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<uint8_t> row;
  for (uint32_t x = 0; x < width; ++x) {
    row.insert(row.end(), color.begin(), color.end());
  }
  for (JSAMPROW start = row.data(); jpeg.next_scanline < height;) {
    jpeg_write_scanlines(&jpeg, &start, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string bytes(buffer, buffer + size);
  std::free(buffer);
  return bytes;
}

}  // namespace tandem::test
