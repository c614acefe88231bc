// ns-3's AODV in real time, with one node behind each TAP device tapN, at 10.0.0.N.
// Usage: nodes SECONDS PEER N...   The first node sends a datagram to PEER's port 9 twice a second.
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <ns3/aodv-helper.h>
#include <ns3/boolean.h>
#include <ns3/fd-net-device.h>
#include <ns3/global-value.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4.h>
#include <ns3/inet-socket-address.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/udp-socket-factory.h>

using namespace ns3;

static int OpenTap(const std::string& name)
{
    ifreq request{};
    request.ifr_flags = IFF_TAP | IFF_NO_PI;
    name.copy(request.ifr_name, IFNAMSIZ - 1);
    int fd = open("/dev/net/tun", O_RDWR);
    NS_ABORT_MSG_IF(fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0, "cannot open " << name);
    return fd;
}

static Ptr<Node> AddNode(const std::string& number)
{
    auto node = CreateObject<Node>();
    auto device = CreateObject<FdNetDevice>();
    device->SetAddress(Mac48Address(("02:00:00:00:00:0" + number).c_str()));
    device->SetFileDescriptor(OpenTap("tap" + number));
    node->AddDevice(device);

    InternetStackHelper stack;
    stack.SetIpv6StackInstall(false);
    stack.SetRoutingHelper(AodvHelper());
    stack.Install(node);
    auto ip = node->GetObject<Ipv4>();
    uint32_t interface = ip->AddInterface(device);
    ip->AddAddress(interface, {Ipv4Address(("10.0.0." + number).c_str()), Ipv4Mask("/24")});
    ip->SetUp(interface);
    return node;
}

static void SendTo(Ptr<Socket> socket, Ipv4Address peer)
{
    socket->SendTo(Create<Packet>(64), 0, InetSocketAddress(peer, 9));
    Simulator::Schedule(MilliSeconds(500), SendTo, socket, peer);
}

int main(int count, char** arguments)
{
    GlobalValue::Bind("SimulatorImplementationType", StringValue("ns3::RealtimeSimulatorImpl"));
    GlobalValue::Bind("ChecksumEnabled", BooleanValue(true));
    auto first = AddNode(arguments[3]);
    for (int place = 4; place < count; ++place)
    {
        AddNode(arguments[place]);
    }
    auto socket = Socket::CreateSocket(first, UdpSocketFactory::GetTypeId());
    Simulator::ScheduleWithContext(0, Seconds(1), SendTo, socket, Ipv4Address(arguments[2]));
    Simulator::Stop(Seconds(std::stoi(arguments[1])));
    Simulator::Run();
}
