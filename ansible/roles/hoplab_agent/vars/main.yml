# By what uname says. A static 64-bit agent also runs under a 32-bit system on a 64-bit kernel.
hoplab_agent_builds:
  x86_64: x86_64
  aarch64: aarch64
  armv7l: armv7
  armv8l: armv7
hoplab_agent_folder: /var/lib/hoplab-agent
hoplab_agent_sources: "{{ (role_path ~ '/../../..') | realpath }}"
