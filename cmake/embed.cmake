# cmake -DDIRECTORY=... -DOUTPUT=... -P embed.cmake: writes the text files of DIRECTORY as C++.
file(GLOB names RELATIVE ${DIRECTORY} ${DIRECTORY}/*)
foreach(name IN LISTS names)
  file(READ ${DIRECTORY}/${name} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cli/serve/assets.h\"

const std::map<std::string_view, std::string_view>& pga::cli::serve::get_assets() {
  static const std::map<std::string_view, std::string_view> files{\n${entries}};
  return files;
}
")
