#extension GL_EXT_buffer_reference : require

layout(local_size_x = 8, local_size_y = 8) in;

layout(buffer_reference) buffer Pixels { uint at[]; };
layout(buffer_reference) buffer Plane { float at[]; };

layout(push_constant) uniform Frame {
  Pixels source;
  Plane luma;
  Plane large_luma;
  Pixels result;
  ivec2 size;
  int scale;
};

const vec3 kLumaWeights = vec3(0.299, 0.587, 0.114);

vec4 source_at(ivec2 place) {
  place = clamp(place, ivec2(0), size - 1);
  return unpackUnorm4x8(source.at[place.y * size.x + place.x]);
}
