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
  notify: Restart the agent

- name: Set the Wi-Fi country
  when: hoplab_agent_country | length > 0
  block:
    - name: Check the country
      ansible.builtin.assert:
        quiet: true
        that: hoplab_agent_country is match("[A-Z]{2}$")
        fail_msg: hoplab_agent_country is two capital letters, in quotes if they are NO.

    - name: Make the folder for module options
      ansible.builtin.file:
        path: /etc/modprobe.d
        state: directory
        mode: "0755"

    - name: Keep the country for each boot
      ansible.builtin.copy:
        content: "options cfg80211 ieee80211_regdom={{ hoplab_agent_country }}\n"
        dest: /etc/modprobe.d/hoplab-country.conf
        mode: "0644"
      notify: [Set the country now, Restart the agent]

- name: Look for blocked radios
  ansible.builtin.command: rfkill --noheadings --output TYPE,SOFT
  register: hoplab_agent_rfkill
  changed_when: false
  failed_when: false
  check_mode: false

- name: Unblock them
  ansible.builtin.command: rfkill unblock {{ item }}
  loop: "{{ ['wlan'] + ['bluetooth'] * (hoplab_agent_bluetooth | bool | int) }}"
  when: hoplab_agent_rfkill.stdout is search(item ~ " +blocked")
  changed_when: true
  notify: Restart the agent
