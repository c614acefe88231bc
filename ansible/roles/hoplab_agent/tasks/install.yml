- name: Check that there is a controller, and a build for this machine
  ansible.builtin.assert:
    quiet: true
    that:
      - hoplab_agent_controller is match("https://")
      - ansible_facts.architecture in hoplab_agent_builds
      - (hoplab_agent_dist ~ "/hoplab-agent-" ~ hoplab_agent_builds[ansible_facts.architecture]) is file
      # YAML reads the country NO as false.
      - hoplab_agent_country is string
    fail_msg: >-
      Set hoplab_agent_controller to https://HOST:PORT, and write hoplab_agent_country in quotes.
      {{ hoplab_agent_dist }} must hold an agent for {{ ansible_facts.architecture }}; `make dist` builds
      them for x86-64, aarch64 and armv7.

- name: Install what the agent calls
  ansible.builtin.apt:
    name: >-
      {{ ['iproute2', 'nftables', 'iperf3', 'iw', 'rfkill'] + hoplab_agent_daemons
         + ['babeld'] * (hoplab_agent_babeld | bool | int) }}
    install_recommends: false
    update_cache: true
    cache_valid_time: 3600
    # The agent starts its own iperf3 and routing daemons.
    policy_rc_d: 101
  register: hoplab_agent_packages

- name: Look for Bluetooth adapters
  ansible.builtin.find:
    paths: /sys/class/bluetooth
    file_type: any
  register: hoplab_agent_adapters

- name: Install BlueZ
  ansible.builtin.apt:
    name: bluez
    install_recommends: false
  when: hoplab_agent_bluetooth | bool and hoplab_agent_adapters.matched > 0
  register: hoplab_agent_bluez

- name: Install the agent
  ansible.builtin.copy:
    src: "{{ hoplab_agent_dist }}/hoplab-agent-{{ hoplab_agent_builds[ansible_facts.architecture] }}"
    dest: /usr/local/bin/hoplab-agent
    mode: "0755"
  register: hoplab_agent_program
