<?xml version="1.0" encoding="UTF-8"?>
<!-- Describes the jar that `./dev package java` builds, which fills in the version. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>omnifer</groupId>
  <artifactId>omnifer</artifactId>
  <version>${revision}</version>
  <name>Omnifer</name>
  <description>Runs ONNX models on CPUs and NVIDIA GPUs</description>
  <licenses>
    <license>
      <name>MIT</name>
    </license>
  </licenses>
</project>
