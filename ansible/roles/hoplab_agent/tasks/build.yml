- name: Build on this machine
  when: hoplab_agent_dist == hoplab_agent_sources ~ "/dist" and hoplab_agent_architectures | length > 0
  delegate_to: localhost
  run_once: true  # noqa: run-once[task]
  vars:
    hoplab_agent_architectures: >-
      {{ ansible_play_hosts | map("extract", hostvars) | map(attribute="ansible_facts.architecture", default="")
         | select("in", hoplab_agent_builds) | map("extract", hoplab_agent_builds) | unique }}
  block:
    - name: See which compilers are missing
      ansible.builtin.command:
        argv: "{{ [hoplab_agent_sources ~ '/scripts/dist', '--packages'] + hoplab_agent_architectures }}"
      become: false
      register: hoplab_agent_compilers
      changed_when: false
      check_mode: false

    - name: Install them
      ansible.builtin.apt:
        name: "{{ hoplab_agent_compilers.stdout_lines }}"
        install_recommends: false
        update_cache: true
        cache_valid_time: 3600
      become: true
      when: hoplab_agent_compilers.stdout_lines | length > 0

    - name: Build the agents, which takes a few minutes the first time
      ansible.builtin.command:
        argv: "{{ [hoplab_agent_sources ~ '/scripts/dist'] + hoplab_agent_architectures }}"
      become: false
      register: hoplab_agent_built
      changed_when: hoplab_agent_built.stderr is search("building dist/")
