- name: Check that there is a controller, and a build for this machine
  ansible.builtin.assert:
    quiet: true
    that:
      - hoplab_agent_controller is match("https://")
      - ansible_facts.architecture in hoplab_agent_builds
      - (hoplab_agent_dist ~ "/hoplab-agent-" ~ hoplab_agent_builds[ansible_facts.architecture]) is file
    fail_msg: >-
      Set hoplab_agent_controller to https://HOST:PORT, and run `make dist`. It builds for x86-64,
      aarch64 and armv7; this machine is {{ ansible_facts.architecture }}.

- name: Install what the agent calls
  ansible.builtin.apt:
    name: "{{ ['iproute2', 'nftables', 'iperf3', 'iw', 'rfkill'] + ['babeld'] * (hoplab_agent_babeld | bool | int) }}"
    install_recommends: false
    update_cache: true
    cache_valid_time: 3600
    # The agent starts its own iperf3 and babeld.
    policy_rc_d: 101

- name: Install the agent
  ansible.builtin.copy:
    src: "{{ hoplab_agent_dist }}/hoplab-agent-{{ hoplab_agent_builds[ansible_facts.architecture] }}"
    dest: /usr/local/bin/hoplab-agent
    mode: "0755"
  notify: Restart the agent
